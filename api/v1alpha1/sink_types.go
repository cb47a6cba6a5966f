package v1alpha1

// Sink is one destination for results and side outputs. Set exactly one field.
type Sink struct {
	Kafka    *KafkaSink    `json:"kafka,omitempty"`
	Postgres *PostgresSink `json:"postgres,omitempty"`
	Files    *ObjectStore  `json:"files,omitempty"`
}

// KafkaSink writes results to a topic, and each side output to TOPIC.OUTPUT, such as hourly-revenue.too-late.
type KafkaSink struct {
	Topic string `json:"topic"`
	// Cluster defaults to spec.kafka.
	Cluster *KafkaCluster `json:"cluster,omitempty"`
}

// PostgresMode says how revisions are stored.
type PostgresMode string

// The modes of a PostgreSQL sink.
const (
	PostgresUpsert    PostgresMode = "Upsert"
	PostgresChangelog PostgresMode = "Changelog"
)

// PostgresSink writes results to a table, and each side output to TABLE_OUTPUT, such as revenue_too_late.
type PostgresSink struct {
	// Connection holds a libpq connection string or URL.
	Connection SecretKey `json:"connection"`
	// Schema defaults to the first of the connection's search path.
	Schema string `json:"schema,omitempty"`
	// Table defaults to revenue.
	Table string `json:"table,omitempty"`
	// Mode defaults to Upsert. Changelog only inserts, and adds the view TABLE_latest.
	Mode PostgresMode `json:"mode,omitempty"`
	// ServingTable, in Changelog mode, names a table that is kept at the latest revision of each window.
	ServingTable string `json:"servingTable,omitempty"`
}
