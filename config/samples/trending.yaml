# The ten most frequent hashtags of the last hour, in Redis and in Kafka. See docs/trending.md.
apiVersion: tidemark.dev/v1alpha1
kind: TrendingPipeline
metadata:
  name: hashtags
spec:
  kafka:
    brokers: [kafka.kafka.svc:9092]
  source:
    topics: [posts]
  fields:
    eventTime: timestamp
    key: hashtags
  keys:
    foldCase: true
    normalization: NFKC
  window:
    size: 1h
    slide: 1m
  watermark:
    outOfOrderness: 10m
  top: 10
  sinks:
    - redis:
        connection: {name: redis, key: url}
        key: trending
    - kafka:
        topic: trending-hashtags
  checkpoints:
    url: s3://tidemark/checkpoints
