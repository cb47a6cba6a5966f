{{- define "tidemark.name" -}}
{{ .Release.Name | trunc 50 | trimSuffix "-" }}-operator
{{- end }}

{{- define "tidemark.labels" -}}
app.kubernetes.io/name: tidemark-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tidemark.metadata" -}}
name: {{ include "tidemark.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tidemark.labels" . | nindent 2 }}
{{- end }}

{{- define "tidemark.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
