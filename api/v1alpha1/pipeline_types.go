package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PipelineSpec is the part of a spec that every kind of stream pipeline has.
type PipelineSpec struct {
	Replicas    *int32       `json:"replicas,omitempty"`
	Shards      int32        `json:"shards,omitempty"`
	Kafka       KafkaCluster `json:"kafka"`
	Source      Source       `json:"source"`
	Exchange    Exchange     `json:"exchange,omitzero"`
	Sinks       []Sink       `json:"sinks"`
	Checkpoints Checkpoints  `json:"checkpoints"`
	State       State        `json:"state,omitzero"`
	Watermark   Watermark    `json:"watermark,omitzero"`
	// EmitInterval paces EARLY results and corrections. Default 10s.
	EmitInterval metav1.Duration `json:"emitInterval,omitzero"`
}

// Source names the topics to read.
type Source struct {
	Topics []string `json:"topics"`
	// StartAt applies to new state and to topics added later. Default: the earliest record.
	StartAt *StartAt `json:"startAt,omitempty"`
	// AcknowledgeLoss lists the tokens, given in the message of a SourceDataLoss condition, of the gaps to read past.
	AcknowledgeLoss []string `json:"acknowledgeLoss,omitempty"`
}

// StartAt holds either a time or offsets.
type StartAt struct {
	Time *metav1.Time `json:"time,omitempty"`
	// Offsets are the first to read. A partition that is not listed starts at its earliest record.
	Offsets []PartitionOffset `json:"offsets,omitempty"`
}

// PartitionOffset is a position in a source partition.
type PartitionOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
}

// Exchange is the topic through which the pipeline's tasks talk. It has shards+1 partitions.
type Exchange struct {
	// Kafka defaults to spec.kafka.
	Kafka *KafkaCluster `json:"kafka,omitempty"`
	// Topic defaults to tidemark.NAMESPACE.KIND.NAME, the kind in lower case.
	Topic string `json:"topic,omitempty"`
	// ReplicationFactor defaults to the number of brokers, at most 3.
	ReplicationFactor int16 `json:"replicationFactor,omitempty"`
	// MaxMiB is the untrimmed size at which readers pause. Default 4096.
	MaxMiB int64 `json:"maxMiB,omitempty"`
}

// Checkpoints says where and how often state is saved.
type Checkpoints struct {
	ObjectStore `json:",inline"`
	// Interval defaults to 10s.
	Interval metav1.Duration `json:"interval,omitzero"`
}

// State controls what the pipeline starts from.
type State struct {
	// Reset is a counter: raising it asks for new, empty state.
	Reset int64 `json:"reset,omitempty"`
}

// Watermark says how event time advances.
type Watermark struct {
	// OutOfOrderness defaults to 1m.
	OutOfOrderness metav1.Duration `json:"outOfOrderness,omitzero"`
	// IdleTimeout defaults to 1m.
	IdleTimeout metav1.Duration `json:"idleTimeout,omitzero"`
	// MaxFutureSkew defaults to 1h.
	MaxFutureSkew metav1.Duration `json:"maxFutureSkew,omitzero"`
	// MaxAge defaults to 2160h.
	MaxAge metav1.Duration `json:"maxAge,omitzero"`
}
