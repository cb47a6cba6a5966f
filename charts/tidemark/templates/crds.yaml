{{- /* Helm never upgrades what is in a chart's crds directory, so the CRDs are templates. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $_ := set $crd.metadata.annotations "helm.sh/resource-policy" "keep" }}
{{- $_ := set $crd.metadata.annotations "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
