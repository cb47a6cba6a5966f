image:
  repository: localhost/tidemark
  # Default: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
# Pull secrets for the operator. Workers name theirs in worker.podTemplate.
imagePullSecrets: []

# One replica leads; the others stand by.
replicas: 1
resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 256Mi}
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  seccompProfile: {type: RuntimeDefault}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

# The namespaces whose pipelines are run. Empty means all, through a ClusterRole; otherwise each gets a Role.
watchNamespaces: []

crds:
  # Install and upgrade the CRDs with the release. Uninstalling leaves them, and so every pipeline.
  install: true

networkPolicy:
  # Admit only the operator to the workers' status port, and nobody to the operator.
  enabled: true
  # NetworkPolicy peers, such as Prometheus, that may reach port 8080 of the operator and of the workers.
  allowFrom: []

# See docs/monitoring.md. The first two need the Prometheus Operator.
monitoring:
  # Scrape the operator and the workers. Prometheus must be in networkPolicy.allowFrom.
  podMonitors: false
  # A PrometheusRule.
  alerts: false
  # A ConfigMap that Grafana's sidecar loads.
  dashboard: false
  # Labels for all three, such as the release by which Prometheus selects them.
  labels: {}
  # Where your copy of the runbook is. Each alert links to its entry.
  runbookURL: docs/runbook.md

# Defaults for the workers of every pipeline. A pipeline that has run takes up a change here
# with the next edit that replaces its pods.
worker:
  # Default: the operator's image.
  image: ""
  # For pipelines without spec.resources.
  resources:
    requests: {cpu: 250m, memory: 1Gi}
    limits: {memory: 2Gi}
  # Whoever can create a pipeline can read these values, so keep credentials in envFrom.
  env: []
  # An optional Secret in the pipeline's own namespace, for example with AWS_ACCESS_KEY_ID.
  envFrom:
    - secretRef: {name: tidemark-worker, optional: true}
  # A partial pod template, merged before each pipeline's spec.podTemplate.
  podTemplate: {}
