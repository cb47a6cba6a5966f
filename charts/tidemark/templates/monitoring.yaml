{{- $monitoring := .Values.monitoring }}
{{- $name := include "tidemark.name" . }}
{{- $labels := merge (include "tidemark.labels" . | fromYaml) $monitoring.labels }}
{{- if $monitoring.podMonitors }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.allowFrom) }}
{{- fail "monitoring.podMonitors: the NetworkPolicy would keep Prometheus out; name its pods in networkPolicy.allowFrom" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector:
    matchLabels:
      {{- include "tidemark.labels" . | nindent 6 }}
  podMetricsEndpoints:
    # The operator's label namespace is that of the pipeline, not its own.
    - {port: metrics, honorLabels: true}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ $name }}-workers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  namespaceSelector:
    {{- with .Values.watchNamespaces }}
    matchNames: {{ toJson . }}
    {{- else }}
    any: true
    {{- end }}
  selector:
    matchExpressions:
      - {key: tidemark.dev/pipeline, operator: Exists}
  podMetricsEndpoints:
    - {port: status}
{{- end }}
{{- if $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  {{- .Files.Get "files/monitoring/alerts.yaml" | replace "docs/runbook.md#" (print $monitoring.runbookURL "#") | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge (dict "grafana_dashboard" "1") $labels | toJson }}
data:
  tidemark.json: {{ .Files.Get "files/monitoring/dashboard.json" | toJson }}
{{- end }}
