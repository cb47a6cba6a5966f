package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PipelineSpec is the part of a spec that every kind of stream pipeline has.
// +kubebuilder:validation:XValidation:rule="self.replicas <= self.shards",message="must not exceed spec.shards",fieldPath=".replicas"
// +kubebuilder:validation:XValidation:rule="!has(self.sinks) || !has(self.source) || self.sinks.all(s, !has(s.kafka) || has(s.kafka.cluster) || !(s.kafka.topic in self.source.topics))",message="must not write to a source topic",fieldPath=".sinks"
// +kubebuilder:validation:XValidation:rule="!has(self.exchange.topic) || has(self.exchange.kafka) || !has(self.source) || !(self.exchange.topic in self.source.topics)",message="must not be a source topic",fieldPath=".exchange.topic"
// +kubebuilder:validation:XValidation:rule="self.state.reset >= oldSelf.state.reset",message="must never fall; to return to earlier state, raise it and set spec.restore",fieldPath=".state.reset"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || self.shards == oldSelf.shards",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".shards"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || self.checkpoints.url == oldSelf.checkpoints.url",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".checkpoints.url"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.restore) && (!has(oldSelf.restore) || self.restore != oldSelf.restore)) || (has(self.exchange.topic) ? self.exchange.topic : \"\") == (has(oldSelf.exchange.topic) ? oldSelf.exchange.topic : \"\")",message="is part of the state; set a new spec.restore, or raise spec.state.reset, in the same edit",fieldPath=".exchange.topic"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.input.id) ? has(oldSelf.input.id) && self.input.id == oldSelf.input.id : !has(oldSelf.input.id))",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".input.id"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.input.timeZone) ? has(oldSelf.input.timeZone) && self.input.timeZone == oldSelf.input.timeZone : !has(oldSelf.input.timeZone))",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".input.timeZone"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.input.amount) ? has(oldSelf.input.amount) && self.input.amount == oldSelf.input.amount : !has(oldSelf.input.amount))",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".input.amount"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || has(self.input.registry) == has(oldSelf.input.registry)",message="cannot be added or removed for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".input.registry"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || !has(oldSelf.input.derived) || oldSelf.input.derived.all(name, has(self.input.derived) && name in self.input.derived && self.input.derived[name] == oldSelf.input.derived[name])",message="can only gain entries for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".input.derived"
type PipelineSpec struct {
	// Replicas is the number of worker pods, at most shards. A change moves tasks and restarts no surviving pod.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Replicas *int32 `json:"replicas,omitempty"`
	// Shards is the number of parts into which state is split. It is fixed for the life of the state.
	// +kubebuilder:default=24
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=256
	Shards int32 `json:"shards,omitempty"`
	// Kafka is the cluster of the source, and by default of the exchange and of Kafka sinks.
	Kafka KafkaCluster `json:"kafka"`
	// Source names the topics to read.
	Source Source `json:"source"`
	// Input says how records become events.
	// +kubebuilder:default={}
	// +optional
	Input Input `json:"input,omitzero"`
	// Exchange is the topic through which the pipeline's tasks talk. It has shards+1 partitions.
	// +kubebuilder:default={}
	// +optional
	Exchange Exchange `json:"exchange,omitzero"`
	// Sinks each receive all results and side outputs.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	Sinks []Sink `json:"sinks"`
	// Checkpoints says where and how often state is saved. State lives below URL/NAMESPACE/KIND/NAME.
	Checkpoints Checkpoints `json:"checkpoints"`
	// Archive, if set, keeps the raw records for recounts, for longer than Kafka does. Only a RevenuePipeline
	// takes it. An edit restarts nothing.
	Archive *Archive `json:"archive,omitempty"`
	// State controls what the pipeline starts from.
	// +kubebuilder:default={}
	// +optional
	State State `json:"state,omitzero"`
	// Watermark says how event time advances.
	// +kubebuilder:default={}
	// +optional
	Watermark Watermark `json:"watermark,omitzero"`
	// EmitInterval paces EARLY results and corrections. A FraudPipeline's decisions do not wait for it: there it
	// bounds only how long a quiet reader or shard goes without passing on its watermark.
	// +kubebuilder:default="10s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('10ms') && duration(self) <= duration('1h')",message="must be whole milliseconds from 10ms to 1h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	EmitInterval metav1.Duration `json:"emitInterval,omitzero"`
	// Metrics adds to what workers show to Prometheus.
	// +optional
	Metrics Metrics `json:"metrics,omitzero"`

	Operations `json:",inline"`
}

// Source names the topics to read.
// +kubebuilder:validation:XValidation:rule="!has(self.startAt) || !has(self.startAt.offsets) || self.startAt.offsets.all(o, o.topic in self.topics)",message="may name only topics that spec.source.topics lists",fieldPath=".startAt.offsets"
type Source struct {
	// Topics are read in full, with partitions that are added later.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=249
	// +kubebuilder:validation:items:Pattern=`^[a-zA-Z0-9._-]+$`
	// +listType=set
	Topics []string `json:"topics"`
	// StartAt applies to new state and to topics added later. Default: the earliest record.
	StartAt *StartAt `json:"startAt,omitempty"`
	// AcknowledgeLoss lists the tokens, given in the message of a SourceDataLoss condition, of the gaps to read past.
	// +kubebuilder:validation:MaxItems=1024
	// +kubebuilder:validation:items:MaxLength=512
	AcknowledgeLoss []string `json:"acknowledgeLoss,omitempty"`
}

// StartAt holds either a time or offsets.
// +kubebuilder:validation:XValidation:rule="has(self.time) != has(self.offsets)",message="needs exactly one of time and offsets"
type StartAt struct {
	// Time starts each partition at its first record with this Kafka timestamp or a later one.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	Time *metav1.Time `json:"time,omitempty"`
	// Offsets are the first to read. A partition that is not listed starts at its earliest record.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=4096
	// +listType=map
	// +listMapKey=topic
	// +listMapKey=partition
	Offsets []PartitionOffset `json:"offsets,omitempty"`
}

// PartitionOffset is a position in a source partition.
type PartitionOffset struct {
	// Topic is one of the source's topics.
	// +kubebuilder:validation:MaxLength=249
	Topic string `json:"topic"`
	// Partition is the partition's number.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Partition int32 `json:"partition"`
	// Offset is the first offset to read.
	// +kubebuilder:validation:Minimum=0
	Offset int64 `json:"offset"`
}

// Exchange is the topic through which the pipeline's tasks talk. It has shards+1 partitions.
type Exchange struct {
	// Kafka defaults to spec.kafka.
	Kafka *KafkaCluster `json:"kafka,omitempty"`
	// Topic defaults to tidemark.NAMESPACE.KIND.NAME, the kind in lower case.
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9._-]+$`
	Topic string `json:"topic,omitempty"`
	// ReplicationFactor defaults to the number of brokers, at most 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16
	ReplicationFactor int16 `json:"replicationFactor,omitempty"`
	// MaxMiB is the untrimmed size at which readers pause.
	// +kubebuilder:default=4096
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16777216
	MaxMiB int64 `json:"maxMiB,omitempty"`
}

// Checkpoints says where and how often state is saved.
type Checkpoints struct {
	ObjectStore `json:",inline"`
	// Interval is the time between a task's checkpoints, and so about what it replays after a failure.
	// +kubebuilder:default="10s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('1h')",message="must be whole milliseconds from 100ms to 1h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	Interval metav1.Duration `json:"interval,omitzero"`
}

// State controls what the pipeline starts from.
type State struct {
	// Reset is a counter: raising it asks for new, empty state. It never falls.
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000000
	Reset int64 `json:"reset,omitempty"`
}

// Watermark says how event time advances.
type Watermark struct {
	// OutOfOrderness is how far a partition's watermark stays behind its newest event. It delays by as much a
	// window's ON_TIME and FINAL, and the time at which an event turns too late. It delays no decision on a swipe.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) <= duration('8760h')",message="must be whole milliseconds from 0s to 8760h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	OutOfOrderness metav1.Duration `json:"outOfOrderness"`
	// IdleTimeout is how long a partition may be quiet, at the end of its log, before it stops holding the watermark.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('8760h')",message="must be whole milliseconds from 100ms to 8760h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	IdleTimeout metav1.Duration `json:"idleTimeout,omitzero"`
	// MaxFutureSkew is how far an event may be ahead of its arrival. Beyond it the event is invalid.
	// +kubebuilder:default="1h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1ms') && duration(self) <= duration('8760h')",message="must be whole milliseconds from 1ms to 8760h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	MaxFutureSkew metav1.Duration `json:"maxFutureSkew,omitzero"`
	// MaxAge is how far an event may be behind its arrival. Beyond it the event is invalid.
	// +kubebuilder:default="2160h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('876000h')",message="must be whole milliseconds from 1s to 876000h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	MaxAge metav1.Duration `json:"maxAge,omitzero"`
}
