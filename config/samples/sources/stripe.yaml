# Stripe's webhooks: payments less refunds, in dollars. stripe.jsonl has events of this shape.
# A refund counts when it is created, even if it fails later.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: stripe
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [stripe-webhooks]
  input:
    filter: event.livemode && event.type in ["payment_intent.succeeded", "refund.created"]
    # Stripe may send two events, each with its own ID, for one change to one object.
    id:
      hashOf: [type, data.object.id]
    derived:
      cents: 'event.type == "refund.created" ? -event.data.object.amount : event.data.object.amount_received'
    # A currency without decimals, such as JPY, needs scale 0.
    amount:
      scale: 2
    currency:
      field: data.object.currency
      code: USD
  fields:
    eventTime: created
    userID: data.object.customer
    amount: $derived.cents
  deduplication:
    fingerprint: [$derived.cents]
  window:
    # Stripe retries a webhook for up to three days.
    allowedLateness: 96h
  sinks:
    - kafka:
        topic: hourly-revenue
  checkpoints:
    url: s3://tidemark/checkpoints
