# RevenueCat's webhooks: purchases and renewals less refunds. revenuecat.jsonl has events of this shape.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: revenuecat
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [revenuecat-webhooks]
  input:
    # The body of a webhook has its fields under a key that is also called event.
    filter: >-
      event.event.environment == "PRODUCTION" &&
      (event.event.type in ["INITIAL_PURCHASE", "RENEWAL", "NON_RENEWING_PURCHASE", "REFUND_REVERSED"] ||
       event.event.type == "CANCELLATION" && event.event.cancel_reason == "CUSTOMER_SUPPORT")
  fields:
    eventID: event.id
    # purchased_at_ms may lie ahead for a renewal, and weeks back for a refund.
    eventTime: event.event_timestamp_ms
    userID: event.app_user_id
    # The price is in dollars whatever the customer paid in, and negative for a refund.
    amount: event.price
    dimensions:
      store: event.store
  sinks:
    - kafka:
        topic: hourly-revenue
  checkpoints:
    url: s3://tidemark/checkpoints
