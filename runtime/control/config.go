// Package control holds what the operator and the workers tell each other: the configuration that workers
// watch, and the status that they serve.
package control

import (
	"fmt"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// ConfigKey is the ConfigMap entry that holds a Config as JSON.
const ConfigKey = "config.json"

// ConfigVersion is the format of Config. A worker refuses a higher one.
const ConfigVersion = 1

// Config is the desired state of one pipeline. It holds no secret. Workers act on every change without a restart.
type Config struct {
	Version   int    `json:"version"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// UID tells this resource from another of the same name, so that two never share state.
	UID string `json:"uid"`
	// Serial rises with every change, also across re-created resources: the operator takes the greater of
	// its clock, in Unix milliseconds, and the last serial plus one. No task is claimed under an older serial.
	Serial int64 `json:"serial"`

	// One of these is the spec, with its defaults applied.
	Revenue  *v1alpha1.RevenuePipelineSpec  `json:"revenue,omitempty"`
	Trending *v1alpha1.TrendingPipelineSpec `json:"trending,omitempty"`
	Fraud    *v1alpha1.FraudPipelineSpec    `json:"fraud,omitempty"`

	// Workers maps a pod's name to its duties. The reader of a source partition runs beside one of the shards.
	// The worker that runs the merger leads: it starts generations and takes savepoints.
	Workers map[string]Duties `json:"workers"`
	// Restore replaces the state, once for each token.
	Restore *Restore `json:"restore,omitempty"`
	// Savepoints are taken or deleted in order, and reported for as long as they are listed.
	Savepoints []SavepointRequest `json:"savepoints,omitempty"`
	// Purge stops every task and has the leader delete the checkpoints, the savepoints and the exchange.
	Purge bool `json:"purge,omitempty"`
}

// Duties are task numbers: the shards from 0, then the merger.
type Duties struct {
	Run []int `json:"run,omitempty"`
	// Prefetch keeps the files of tasks that run elsewhere up to date on this worker, ahead of a hand-off.
	Prefetch []int `json:"prefetch,omitempty"`
}

// Restore names a savepoint by its URL.
type Restore struct {
	Token string `json:"token"`
	URL   string `json:"url"`
}

// SavepointRequest asks for the savepoint with an ID to exist, or not to. Asking twice changes nothing.
type SavepointRequest struct {
	// ID is a DNS subdomain name.
	ID     string `json:"id"`
	Delete bool   `json:"delete,omitempty"`
}

// TaskName names a task in status, logs and the store.
func TaskName(task, shards int) string {
	if task == shards {
		return "merger"
	}
	return fmt.Sprintf("shard-%d", task)
}

// ConfigOf returns a Config that holds a copy of a resource's spec and nothing else.
func ConfigOf(pipeline v1alpha1.Pipeline) (c Config) {
	switch p := pipeline.(type) {
	case *v1alpha1.RevenuePipeline:
		c.Revenue = p.Spec.DeepCopy()
	case *v1alpha1.TrendingPipeline:
		c.Trending = p.Spec.DeepCopy()
	case *v1alpha1.FraudPipeline:
		c.Fraud = p.Spec.DeepCopy()
	}
	return c
}

// Spec returns a Config that holds the spec and nothing else.
func (c *Config) Spec() Config {
	return Config{Version: c.Version, Revenue: c.Revenue, Trending: c.Trending, Fraud: c.Fraud}
}

func (c *Config) held() (kind string, spec *v1alpha1.PipelineSpec) {
	switch {
	case c.Revenue != nil:
		return v1alpha1.RevenueKind.Name, &c.Revenue.PipelineSpec
	case c.Trending != nil:
		return v1alpha1.TrendingKind.Name, &c.Trending.PipelineSpec
	case c.Fraud != nil:
		return v1alpha1.FraudKind.Name, &c.Fraud.PipelineSpec
	}
	return "", nil
}

// ResourceKind is the pipeline's kind.
func (c *Config) ResourceKind() string {
	kind, _ := c.held()
	return kind
}

// Kind is the pipeline's kind in lower case.
func (c *Config) Kind() string { return strings.ToLower(c.ResourceKind()) }

// Pipeline returns the part of the spec that all kinds share, or nil for a kind that this release does not know.
func (c *Config) Pipeline() *v1alpha1.PipelineSpec {
	_, spec := c.held()
	return spec
}

// StatePrefix is where the pipeline's state lives below checkpoints.url.
func (c *Config) StatePrefix() string { return c.Namespace + "/" + c.Kind() + "/" + c.Name + "/" }

// FilesPrefix is where a files sink writes below its URL. It lies outside every StatePrefix, so the two can share a URL.
func (c *Config) FilesPrefix() string { return c.Namespace + "/" + c.Name + "." + c.Kind() + "/" }

// Identity names the pipeline's consumer group, and by default its exchange topic.
func (c *Config) Identity() string { return "tidemark." + c.Namespace + "." + c.Kind() + "." + c.Name }
