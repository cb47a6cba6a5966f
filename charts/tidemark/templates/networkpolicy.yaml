{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "tidemark.labels" . | nindent 6 }}
  policyTypes: [Ingress]
  {{- with .Values.networkPolicy.allowFrom }}
  ingress:
    - ports: [{port: metrics}]
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
{{- end }}
