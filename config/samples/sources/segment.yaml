# Segment's e-commerce events: orders less refunds, in dollars. segment.jsonl has events of this shape.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: segment
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [segment-events]
  input:
    filter: event.type == "track" && event.event in ["Order Completed", "Order Refunded"]
    derived:
      signed: 'event.event == "Order Refunded" ? -event.properties.total : event.properties.total'
    currency:
      field: properties.currency
      code: USD
  fields:
    eventID: messageId
    eventTime: timestamp
    arrivalTime: receivedAt
    userID: userId
    amount: $derived.signed
    dimensions:
      library: context.library.name
  deduplication:
    # Segment works out the timestamp anew for each delivery, so two copies may differ in it.
    fingerprint: [properties.order_id, $derived.signed]
  sinks:
    - kafka:
        topic: hourly-revenue
  checkpoints:
    url: s3://tidemark/checkpoints
