# Declines a swipe that is too far from where its card was a moment ago. See docs/fraud.md.
apiVersion: tidemark.dev/v1alpha1
kind: FraudPipeline
metadata:
  name: card-swipes
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [swipes]
  fields:
    eventID: transaction_id
    eventTime: timestamp
    arrivalTime: received_at
    cardID: card_id
    latitude: lat
    longitude: lon
  impossibleTravel:
    maxSpeedMPH: 600
    minDistanceMiles: 50
  sinks:
    - kafka:
        topic: swipe-decisions
  checkpoints:
    url: s3://tidemark/checkpoints
