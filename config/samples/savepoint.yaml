# One savepoint of the pipeline in minimal.yaml, deleted after 30 days.
apiVersion: tidemark.dev/v1alpha1
kind: Savepoint
metadata:
  name: before-migration
spec:
  pipeline:
    name: purchases
  ttl: 720h
