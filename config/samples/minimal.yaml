# Hourly revenue from events with event_id, event_time, user_id and amount. Everything else is a default.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: purchases
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [purchases]
  sinks:
    - kafka:
        topic: hourly-revenue
  checkpoints:
    url: s3://tidemark/checkpoints
