{{- $worker := .Values.worker }}
{{- $container := dict "name" "worker" "imagePullPolicy" .Values.image.pullPolicy "env" $worker.env "envFrom" $worker.envFrom }}
{{- $template := deepCopy $worker.podTemplate }}
{{- $spec := $template.spec | default dict }}
{{- $containers := list $container }}
{{- range $spec.containers }}
{{- if eq .name "worker" }}{{ $_ := mergeOverwrite $container . }}{{ else }}{{ $containers = append $containers . }}{{ end }}
{{- end }}
{{- $_ := set $template "spec" (set $spec "containers" $containers) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
data:
  worker.yaml: |
    resources:
      {{- toYaml $worker.resources | nindent 6 }}
    podTemplate:
      {{- toYaml $template | nindent 6 }}
    {{- if .Values.networkPolicy.enabled }}
    allowFrom:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
        podSelector:
          matchLabels:
            {{- include "tidemark.labels" . | nindent 12 }}
      {{- with .Values.networkPolicy.allowFrom }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
    {{- end }}
