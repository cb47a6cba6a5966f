# For `tidemark run` on files, which needs no kafka, source, sinks or checkpoints.url.
# `go run ./hack/workload` writes events of this shape.
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata:
  name: purchases
spec:
  fields:
    eventID: event_id
    eventTime: event_time
    userID: user_id
    amount: amount
    arrivalTime: received_at
    dimensions:
      country: country
  window:
    size: 1h
    allowedLateness: 24h
