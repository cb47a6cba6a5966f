package v1alpha1

// Sink is one destination for results and side outputs. Set exactly one field.
// +kubebuilder:validation:XValidation:rule="[has(self.kafka), has(self.postgres), has(self.files), has(self.redis)].exists_one(set, set)",message="needs exactly one of kafka, postgres, files and redis; list each sink as an item of its own"
type Sink struct {
	// Kafka writes results to a topic, and each side output to TOPIC.OUTPUT, such as hourly-revenue.too-late.
	Kafka *KafkaSink `json:"kafka,omitempty"`
	// Postgres writes results to a table, and each side output to TABLE_OUTPUT, such as revenue_too_late.
	Postgres *PostgresSink `json:"postgres,omitempty"`
	// Files writes results and side outputs as JSON lines.
	Files *ObjectStore `json:"files,omitempty"`
	// Redis keeps the newest list in a sorted set. Only a TrendingPipeline takes it.
	Redis *RedisSink `json:"redis,omitempty"`
}

// KafkaSink writes results to a topic, and each side output to TOPIC.OUTPUT, such as hourly-revenue.too-late.
type KafkaSink struct {
	// Topic receives the results.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9._-]+$`
	Topic string `json:"topic"`
	// Cluster defaults to spec.kafka.
	Cluster *KafkaCluster `json:"cluster,omitempty"`
}

// PostgresMode says how revisions are stored.
// +kubebuilder:validation:Enum=Upsert;Changelog
type PostgresMode string

// The modes of a PostgreSQL sink.
const (
	PostgresUpsert    PostgresMode = "Upsert"
	PostgresChangelog PostgresMode = "Changelog"
)

// PostgresSink writes results to a table, and each side output to TABLE_OUTPUT, such as revenue_too_late.
// +kubebuilder:validation:XValidation:rule="!has(self.servingTable) || (self.mode == 'Changelog' && self.servingTable != self.table)",message="needs mode Changelog, and a name other than table",fieldPath=".servingTable"
type PostgresSink struct {
	// Connection holds a libpq connection string or URL.
	Connection SecretKey `json:"connection"`
	// Schema defaults to the first of the connection's search path.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Schema string `json:"schema,omitempty"`
	// Table receives the results. It is created if it is missing. Only a RevenuePipeline may keep the default.
	// +kubebuilder:default=revenue
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=48
	Table string `json:"table,omitempty"`
	// Mode Upsert keeps one row for each window. Changelog only inserts, and adds the view TABLE_latest.
	// A FraudPipeline has one row for each decision, and refuses Changelog.
	// +kubebuilder:default=Upsert
	Mode PostgresMode `json:"mode,omitempty"`
	// ServingTable, in Changelog mode, names a table that is kept at the latest revision of each window.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	ServingTable string `json:"servingTable,omitempty"`
}
