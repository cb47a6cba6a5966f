# kubectl -n argocd patch configmap argocd-cm --patch-file config/argocd/argocd-cm.yaml
data:
  resource.customizations.health.tidemark.dev_RevenuePipeline: &health |
    if obj.status == nil or obj.status.conditions == nil or obj.status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator"}
    end
    local conditions = {}
    for _, condition in ipairs(obj.status.conditions) do
      conditions[condition.type] = condition
    end
    local ready = conditions.Ready
    local status = "Healthy"
    if conditions.Stalled.status == "True" then
      status = "Degraded"
    elseif ready.status ~= "True" then
      status = "Progressing"
    elseif ready.reason == "Suspended" then
      status = "Suspended"
    end
    return {status = status, message = ready.message}
  resource.customizations.health.tidemark.dev_TrendingPipeline: *health
  resource.customizations.health.tidemark.dev_FraudPipeline: *health
  resource.customizations.health.tidemark.dev_RevenueRecount: *health
  resource.customizations.health.tidemark.dev_Savepoint: *health
  resource.customizations.health.tidemark.dev_LedgerReconciliation: *health
  resource.customizations.actions.tidemark.dev_RevenuePipeline: &actions |
    discovery.lua: |
      local suspended = obj.spec.suspend == true
      return {suspend = {disabled = suspended}, resume = {disabled = not suspended}}
    definitions:
      - name: suspend
        action.lua: |
          obj.spec.suspend = true
          return obj
      - name: resume
        action.lua: |
          obj.spec.suspend = nil
          return obj
  resource.customizations.actions.tidemark.dev_TrendingPipeline: *actions
  resource.customizations.actions.tidemark.dev_FraudPipeline: *actions
