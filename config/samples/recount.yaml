# A backfill by hand. For the daily close, set spec.recount.schedule in the pipeline.
apiVersion: tidemark.dev/v1alpha1
kind: RevenueRecount
metadata:
  name: september
spec:
  pipeline:
    name: purchases
  from: "2026-09-01T00:00:00Z"
  to: "2026-10-01T00:00:00Z"
