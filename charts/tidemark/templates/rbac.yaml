{{- $name := include "tidemark.name" . }}
{{- /* The namespace keeps apart the roles of releases that share a name. */}}
{{- $role := printf "%s-%s" $name .Release.Namespace }}
{{- $kinds := list "revenuepipelines" "trendingpipelines" "fraudpipelines" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [tidemark-operator], verbs: [get, update]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tidemark.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
rules:
  # patch sets the finalizer.
  - {apiGroups: [tidemark.dev], resources: {{ toJson $kinds }}, verbs: [get, list, watch, patch]}
  - {apiGroups: [tidemark.dev], resources: [revenuerecounts, savepoints], verbs: [get, list, watch, create, delete]}
  - {apiGroups: [tidemark.dev], resources: [{{ range $kinds }}{{ . }}/status, {{ end }}revenuerecounts/status, savepoints/status], verbs: [update]}
  - {apiGroups: [tidemark.dev], resources: [ledgerreconciliations], verbs: [get, list, watch]}
  - {apiGroups: [tidemark.dev], resources: [ledgerreconciliations/status], verbs: [update]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get, list, watch, create, patch, delete]}
  {{- if $.Values.networkPolicy.enabled }}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, watch, create, patch, delete]}
  {{- end }}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $role }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $role }}}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
{{- if not .Values.watchNamespaces }}
{{- /* A pipeline runs pods, so it is for those who may already run pods in the namespace. */}}
{{- range $level, $verbs := dict "view" "get, list, watch" "edit" "create, update, patch, delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}-{{ $level }}
  labels:
    rbac.authorization.k8s.io/aggregate-to-{{ $level }}: "true"
rules:
  - {apiGroups: [tidemark.dev], resources: [{{ range $kinds }}{{ . }}, {{ . }}/scale, {{ end }}ledgerreconciliations, revenuerecounts, savepoints], verbs: [{{ $verbs }}]}
{{- end }}
{{- end }}
