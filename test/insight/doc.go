// Package insight tests what Tidemark shows of a running pipeline: the metrics, alerts and dashboard against
// Prometheus, and the commands against Kafka and an API server.
package insight
