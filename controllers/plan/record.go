package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/runtime/control"
)

const (
	// RecordKey is the ConfigMap entry that holds the Record. It is written together with the workers' Config,
	// so the operator can die between any two writes.
	RecordKey     = "operator.json"
	recordVersion = 1
)

// Record is all that the operator remembers about a pipeline.
type Record struct {
	Version int `json:"version"`
	// Release is what the pipeline runs, or is being brought to.
	Release Release `json:"release"`
	// Active are the rules that workers are given. They follow Release once every pod has been replaced.
	Active   Rules      `json:"active"`
	Upgrade  *Upgrade   `json:"upgrade,omitempty"`
	Rejected *Rejection `json:"rejected,omitempty"`

	// Restore is given to the workers until they have applied it. Requested is the token of the last that the spec asked for.
	Restore   *control.Restore `json:"restore,omitempty"`
	Requested string           `json:"requested,omitempty"`

	// Pods is the size of the StatefulSet.
	Pods int `json:"pods"`
	// Owners holds the ordinal of the pod that runs each task, and Moves that of the pod that prefetches it.
	Owners      []int       `json:"owners"`
	Moves       map[int]int `json:"moves,omitempty"`
	MovingSince time.Time   `json:"movingSince,omitzero"`
	// Draining is the ordinal of the pod that is being emptied, to be replaced.
	Draining *int `json:"draining,omitempty"`

	// Scheduled is when the schedule last fired, and Due the Savepoint that it asked for, until that exists.
	Scheduled time.Time `json:"scheduled,omitzero"`
	Due       string    `json:"due,omitempty"`

	// Config changes with any part of the workers' Config, and Duties with what they are to run.
	Config Stamp `json:"config"`
	Duties Stamp `json:"duties"`
	// Settled is the last metadata.generation that was carried out in full.
	Settled int64 `json:"settled,omitempty"`
}

// Stamp is the serial of the Config in which some content last changed.
type Stamp struct {
	Digest string `json:"digest"`
	Serial int64  `json:"serial"`
}

// Release is everything that is upgraded and rolled back as one.
type Release struct {
	Template Template `json:"template"`
	Rules    Rules    `json:"rules"`
}

// Template describes the pods of a release.
type Template struct {
	// Inputs is the digest of the spec's part in Pod. The rest comes from the operator.
	Inputs string `json:"inputs"`
	// Digest is that of Pod, which lacks the mounts for Secrets.
	Digest string                 `json:"digest"`
	Pod    corev1.PodTemplateSpec `json:"pod"`
	// Proven says that such a pod has been ready. From then on a new operator does not alter the template.
	Proven bool `json:"proven,omitempty"`
}

// Rules are the part of a release that workers read.
type Rules struct {
	// Config holds the pipeline's identity and its spec, less the fields that apply at once.
	Config  control.Config `json:"config"`
	Secrets []string       `json:"secrets,omitempty"`
}

// Phase is a step of an upgrade.
type Phase string

// The phases, in order. A rollback goes through the last two again.
const (
	Saving    Phase = "Saving"
	Replacing Phase = "Replacing"
	Verifying Phase = "Verifying"
)

// Upgrade is a change of release in progress.
type Upgrade struct {
	Phase       Phase `json:"phase"`
	RollingBack bool  `json:"rollingBack,omitempty"`
	// Since is when the last step was completed.
	Since time.Time `json:"since"`
	// Urgent says that the pipeline was broken, so that there is nothing to hand off.
	Urgent bool `json:"urgent,omitempty"`

	// Fallback is the last healthy release, and Savepoint the name and URL of its last state.
	Fallback     *Release `json:"fallback,omitempty"`
	Savepoint    string   `json:"savepoint,omitempty"`
	SavepointURL string   `json:"savepointURL,omitempty"`
	// Ran says that another release than Fallback may have touched the state.
	Ran bool `json:"ran,omitempty"`
	// Undo is the restore that a rollback owes, to be issued once the failed release's pods are gone.
	Undo *control.Restore `json:"undo,omitempty"`

	HealthySince time.Time        `json:"healthySince,omitzero"`
	Counters     control.Counters `json:"counters,omitzero"`
}

// Rejection remembers a release that was rolled back, so that it is not tried again.
type Rejection struct {
	Asked   string `json:"asked"`
	Message string `json:"message"`
}

// ParseRecord reads a Record that was stored as JSON.
func ParseRecord(stored string) (*Record, error) {
	record := new(Record)
	if err := json.Unmarshal([]byte(stored), record); err != nil {
		return nil, err
	}
	if record.Version != recordVersion {
		return nil, fmt.Errorf("it has version %d, and this operator knows version %d", record.Version, recordVersion)
	}
	return record, nil
}

// Secrets names the Secrets that a new pod mounts: enough for every set of rules that it may be given.
func (r *Record) Secrets() []string {
	names := slices.Concat(r.Release.Rules.Secrets, r.Active.Secrets)
	if r.Upgrade != nil && r.Upgrade.Fallback != nil {
		names = append(names, r.Upgrade.Fallback.Rules.Secrets...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Leader returns the status of the worker that runs the merger, or nil.
func (r *Record) Leader(pods fleet.Fleet) *control.Status {
	if len(r.Owners) == 0 {
		return nil
	}
	return pods.At(r.Owners[len(r.Owners)-1]).Status
}

// asked identifies a release by what the user wrote.
func (r Release) asked() string { return r.Template.Inputs + Digest(r.Rules) }

func (r Release) equal(other Release) bool {
	return r.asked() == other.asked() && r.Template.Digest == other.Template.Digest
}

// fits reports whether a pod can run the release as it is.
func (r Release) fits(pod fleet.Pod) bool {
	return pod.Template == r.Template.Digest &&
		!slices.ContainsFunc(r.Rules.Secrets, func(name string) bool { return !slices.Contains(pod.Secrets, name) })
}

// Digest identifies a value by its JSON.
func Digest[T any](value T) string {
	sum := sha256.Sum256(Encode(value))
	return hex.EncodeToString(sum[:8])
}

// Encode returns the JSON of a value that is made of API types, for which encoding cannot fail.
func Encode[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

func clone[T any](value T) (copied T) {
	if err := json.Unmarshal(Encode(value), &copied); err != nil {
		panic(err)
	}
	return copied
}
