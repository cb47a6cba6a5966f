# Debezium's changes to a table of orders that are only ever inserted, through Kafka Connect's JSON converter.
# debezium.jsonl has events of this shape. With schemas.enable=false, leave out "payload." everywhere.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: debezium
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [shop.public.orders]
  input:
    # c is an insert, and r a row that a snapshot has read.
    filter: event.payload.op in ["c", "r"]
    # The column is NUMERIC(12,2), and decimal.handling.mode is the default, precise.
    amount:
      encoding: Base64
      scale: 2
  fields:
    eventID: payload.after.id
    eventTime: payload.after.created_at
    userID: payload.after.customer_id
    amount: payload.after.total
    dimensions:
      country: payload.after.country
  sinks:
    - kafka:
        topic: hourly-revenue
  checkpoints:
    url: s3://tidemark/checkpoints
