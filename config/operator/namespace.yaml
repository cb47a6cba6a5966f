apiVersion: v1
kind: Namespace
metadata:
  name: tidemark-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
