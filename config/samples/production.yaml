# Nested fields, an authenticated Kafka, a PostgreSQL table, and workload identity for S3.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: orders
spec:
  replicas: 3
  kafka:
    brokers: [kafka-0.example.com:9093, kafka-1.example.com:9093]
    tls:
      ca: {name: kafka, key: ca.crt}
    sasl:
      mechanism: SCRAM-SHA-512
      username: {name: kafka, key: username}
      password: {name: kafka, key: password}
  source:
    topics: [orders]
  fields:
    eventID: messageId
    eventTime: timestamp
    arrivalTime: receivedAt
    userID: userId
    amount: properties.total
    dimensions:
      country: context.location.country
      app: context["app.name"]
  window:
    size: 1h
    allowedLateness: 48h
  sinks:
    - postgres:
        connection: {name: warehouse, key: url}
        table: hourly_revenue
  checkpoints:
    url: s3://example-state/tidemark
  serviceAccountName: orders-s3
  resources:
    requests: {cpu: 1, memory: 4Gi}
    limits: {memory: 4Gi}
  storage:
    size: 100Gi
  podTemplate:
    spec:
      nodeSelector:
        kubernetes.io/arch: amd64
  savepoints:
    schedule: 0 3 * * *
    keep: 7
  thresholds:
    watermarkLag: 5m
    invalidPercent: 1
