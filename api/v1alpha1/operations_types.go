package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Operations are the fields that only the operator reads. Workers never see them.
type Operations struct {
	Pods `json:",inline"`
	// Suspend stops every worker and keeps the state.
	Suspend bool `json:"suspend,omitempty"`
	// Restore replaces the state with a savepoint, once. It may stay in the manifest afterwards.
	Restore *Restore `json:"restore,omitempty"`
	// Savepoints says when the operator takes savepoints and how long it keeps them.
	// +kubebuilder:default={}
	// +optional
	Savepoints SavepointPolicy `json:"savepoints,omitzero"`
	// Upgrade says how an edit of the pods, connections or rules is rolled out.
	// +kubebuilder:default={}
	// +optional
	Upgrade UpgradePolicy `json:"upgrade,omitzero"`
	// Thresholds say when a condition turns False. They do not affect Ready.
	// +kubebuilder:default={}
	// +optional
	Thresholds Thresholds `json:"thresholds,omitzero"`
	// MaxUnavailable is how many workers a node drain may evict at a time.
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=256
	MaxUnavailable *int32 `json:"maxUnavailable,omitempty"`
	// DeletionPolicy says what deleting this resource does. Retain keeps the state, so that applying the resource
	// again resumes it. Delete removes the checkpoints, the savepoints and the exchange.
	// +kubebuilder:default=Retain
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// Pods are the fields whose change replaces the worker pods.
type Pods struct {
	// Image is the workers' image. Default: the operator's, as of the last edit that replaced the pods.
	// +kubebuilder:validation:MaxLength=512
	// +kubebuilder:validation:Pattern=`^[^\s]+$`
	Image string `json:"image,omitempty"`
	// Resources are those of each worker, which derives its memory budget from the memory limit.
	// Default: the operator's worker.resources.
	Resources *Resources `json:"resources,omitempty"`
	// Storage is each worker's copy of its tasks' state. It lives as long as the pod: checkpoints are the record.
	// +kubebuilder:default={}
	// +optional
	Storage Storage `json:"storage,omitzero"`
	// ServiceAccountName names an existing account, such as one with a workload identity. Default: one of the pipeline's own.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// PodTemplate is a partial pod template, merged over the operator's as kubectl patch would. The container is named worker.
	// +kubebuilder:pruning:PreserveUnknownFields
	PodTemplate *runtime.RawExtension `json:"podTemplate,omitempty"`
}

// Resources are a container's requests and limits.
type Resources struct {
	// Requests are what the scheduler reserves.
	// +optional
	Requests ResourceAmounts `json:"requests,omitzero"`
	// Limits are what the container may use.
	// +optional
	Limits ResourceAmounts `json:"limits,omitzero"`
}

// ResourceAmounts are amounts of CPU and memory.
type ResourceAmounts struct {
	// CPU is in cores, such as 2 or 500m.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$`
	CPU *resource.Quantity `json:"cpu,omitempty"`
	// Memory is in bytes, such as 2Gi.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$`
	Memory *resource.Quantity `json:"memory,omitempty"`
}

// Storage describes a worker's volume.
// +kubebuilder:validation:XValidation:rule="!(has(self.emptyDir) && self.emptyDir && has(self.storageClassName))",message="takes either emptyDir or storageClassName"
type Storage struct {
	// Size is that of each volume. Leave room for the tasks of a lost worker.
	// +kubebuilder:default="10Gi"
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$`
	Size *resource.Quantity `json:"size,omitempty"`
	// StorageClassName defaults to the cluster's default class.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	StorageClassName *string `json:"storageClassName,omitempty"`
	// EmptyDir uses the node's disk instead of a volume claim.
	EmptyDir bool `json:"emptyDir,omitempty"`
}

// Restore names a savepoint.
// +kubebuilder:validation:XValidation:rule="has(self.savepoint) != has(self.url)",message="needs exactly one of savepoint and url"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || self.url.matches('^((s3|gs|azblob)://[^/?#]+|file:///[^?#])[^#]*$')",message="must be s3://BUCKET/PATH, gs://BUCKET/PATH, azblob://CONTAINER/PATH or file:///PATH",fieldPath=".url"
// +kubebuilder:validation:XValidation:rule="!has(self.url) || !self.url.matches('(?i)^[^f].*@|[?&](sig|[^=&]*(secret|password|token|signature|credential|access_?key|account_?key)[^=&]*)=')",message="must not hold credentials; use a Secret or workload identity",fieldPath=".url"
type Restore struct {
	// Savepoint names a Savepoint in the pipeline's namespace.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
	Savepoint string `json:"savepoint,omitempty"`
	// URL is a Savepoint's status.url, or a pipeline's status.stateURL for its newest savepoint.
	// Workers read it with their own credentials.
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url,omitempty"`
	// Attempt is a counter: raise it to restore from the same place again.
	// +kubebuilder:validation:Minimum=0
	Attempt int64 `json:"attempt,omitempty"`
}

// ScheduleNever turns scheduled savepoints off.
const ScheduleNever = "never"

// SavepointPolicy governs the savepoints that the operator takes, on a schedule and before upgrades.
type SavepointPolicy struct {
	// Schedule is a five-field cron expression in UTC, @hourly, @daily, @weekly, @monthly, or never.
	// +kubebuilder:default="0 */6 * * *"
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^(never|@(hourly|daily|weekly|monthly)|[-0-9*/,]+( +[-0-9A-Za-z*/,?]+){4})$`
	Schedule string `json:"schedule,omitempty"`
	// Keep is how many are kept.
	// +kubebuilder:default=5
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	Keep int32 `json:"keep,omitempty"`
	// MaxAge is how long they are kept. The newest is kept whatever its age.
	// +kubebuilder:default="168h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be whole milliseconds from 1s to 87600h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	MaxAge metav1.Duration `json:"maxAge,omitzero"`
}

// UpgradePolicy governs the move from one release to the next.
type UpgradePolicy struct {
	// SavepointTimeout is how long an upgrade waits for its savepoint before it goes on without one.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be whole milliseconds from 1s to 24h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	SavepointTimeout metav1.Duration `json:"savepointTimeout,omitzero"`
	// Timeout is how long each step may take, such as replacing one pod or becoming healthy, before the release has failed.
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be whole milliseconds from 1s to 24h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	Timeout metav1.Duration `json:"timeout,omitzero"`
	// HealthyFor is how long a release must stay healthy to be accepted.
	// +kubebuilder:default="30s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('24h')",message="must be whole milliseconds from 1s to 24h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	HealthyFor metav1.Duration `json:"healthyFor,omitzero"`
	// Rollback returns a failed release to the last healthy one, with its state.
	// +kubebuilder:default=true
	Rollback *bool `json:"rollback,omitempty"`
	// Surge adds one pod while pods are replaced, so that a release is tried before any worker stops.
	// +kubebuilder:default=true
	Surge *bool `json:"surge,omitempty"`
}

// Thresholds are the limits that conditions are judged against.
type Thresholds struct {
	// WatermarkLag is how far the watermark may be behind the clock, out-of-orderness included.
	// +kubebuilder:default="15m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('876000h')",message="must be whole milliseconds from 1s to 876000h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	WatermarkLag metav1.Duration `json:"watermarkLag,omitzero"`
	// StateSize is how large the state of all tasks may be. Default: 80% of storage.size times replicas.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^[0-9]{1,15}([.][0-9]{1,3})?(m|k|Ki|[MGTP]i?)?$`
	StateSize *resource.Quantity `json:"stateSize,omitempty"`
	// InvalidPercent is the share of recent records that may be invalid.
	// +kubebuilder:default=5
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	InvalidPercent *int32 `json:"invalidPercent,omitempty"`
}

// DeletionPolicy says what becomes of the state when its pipeline is deleted.
// +kubebuilder:validation:Enum=Retain;Delete
type DeletionPolicy string

// The deletion policies.
const (
	DeletionRetain DeletionPolicy = "Retain"
	DeletionDelete DeletionPolicy = "Delete"
)
