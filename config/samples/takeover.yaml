# Take over from another system at midnight. The day before is read only to learn its IDs.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: takeover
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [purchases]
    startAt:
      time: "2026-02-27T23:00:00Z"
  emitFrom: "2026-03-01T00:00:00Z"
  sinks:
    - postgres:
        connection: {name: warehouse, key: url}
  checkpoints:
    url: s3://tidemark/checkpoints
