package generation

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/workload"
)

const recordVersion = 1

// Record is what the store says of a pipeline as a whole. It is the state of a checkpoint chain of its own.
type Record struct {
	Version int `json:"version"`
	// UID is that of the resource that uses the state.
	UID string `json:"uid"`
	// Lineage is drawn once, and is in every frame.
	Lineage int64 `json:"lineage,omitempty"`
	// Highest is the highest generation that has been reserved. Each attempt to start one takes a new number.
	Highest int64 `json:"highest"`
	// Restored lists the tokens of the restores that have been applied.
	Restored []string    `json:"restored,omitempty"`
	Running  *Generation `json:"running,omitempty"`
	// Next is set from before the first change that a start makes until the new generation is Running.
	Next *Plan `json:"next,omitempty"`
}

// Generation is one unbroken history of a pipeline, under one set of rules.
type Generation struct {
	engine.Origin
	// Config holds the spec that the generation runs under, whatever the workers are told later.
	Config     control.Config `json:"config"`
	ExchangeID string         `json:"exchangeID"`
	// Sources are the topics as they were at the start.
	Sources []source.Topic `json:"sources"`
	// Gated says that results wait until every partition has been read to its stable end in Sources.
	Gated bool `json:"gated,omitempty"`
}

// Goal returns the offset of a partition that must be reached before results are published.
func (g *Generation) Goal(topic, partition int) int64 {
	if partitions := g.Sources[topic].Partitions; g.Gated && partition < len(partitions) {
		return partitions[partition].Stable
	}
	return 0
}

// Plan is what a start has decided and found out, kept so that another leader can finish it.
type Plan struct {
	// Empty and Restore replace the state. With neither, the running generation's state is carried over.
	Empty   bool             `json:"empty,omitempty"`
	Restore *control.Restore `json:"restore,omitempty"`

	// SinksUsed says that some generation had claimed one of the sinks.
	SinksUsed bool `json:"sinksUsed,omitempty"`
	// Stopped says that the running generation can no longer write to the sinks, so that what follows is final.
	Stopped bool `json:"stopped,omitempty"`
	// Published and Closed are the least and the greatest offset and closed time in the sinks' marks.
	Published span `json:"published"`
	Closed    span `json:"closed"`
}

type span struct {
	Least    int64 `json:"least"`
	Greatest int64 `json:"greatest"`
}

func (p *Plan) carriesOver() bool { return !p.Empty && p.Restore == nil }

func (s *Site) recordStore() store.Store { return store.Sub(s.Store, "generation/") }

// Record reads the pipeline's record. It is zero if no generation has ever been started.
func (s *Site) Record(ctx context.Context) (Record, error) {
	_, record, err := s.readRecord(ctx)
	return record, err
}

// Tidy deletes the earlier versions of the record, which a start leaves behind if it is cut short at its very end.
func (s *Site) Tidy(ctx context.Context) error {
	return control.Blame(control.Checkpoints, checkpoint.Prune(ctx, s.recordStore()))
}

func (s *Site) readRecord(ctx context.Context) (checkpoint.Manifest, Record, error) {
	head, err := checkpoint.Head(ctx, s.recordStore())
	var record Record
	if err == nil && head.State != nil {
		if err = json.Unmarshal(head.State, &record); err == nil && record.Version != recordVersion {
			err = fault.Errorf(fault.StateIncompatible, "it has format %d, but this release knows %d: run the release that wrote it", record.Version, recordVersion)
		}
	}
	if fault.ReasonOf(err) == fault.CheckpointCorrupt {
		err = fmt.Errorf("%w; put it back or restore a savepoint", err)
	}
	if err != nil {
		return head, Record{}, control.Blame(control.Checkpoints, fmt.Errorf("the pipeline's record at %s: %w", s.URL("generation/"), err))
	}
	return head, record, nil
}

// Satisfies reports whether the running generation is the one that a configuration asks for.
func (r *Record) Satisfies(config *control.Config) bool {
	if r.UID != config.UID || r.Running == nil || r.Next != nil || r.wantsRestore(config) {
		return false
	}
	now, then := config.Pipeline(), r.Running.Config.Pipeline()
	wanted, err := workload.For(config)
	running, runningErr := workload.For(&r.Running.Config)
	return err == nil && runningErr == nil &&
		wanted.Shape() == running.Shape() && wanted.Settings() == running.Settings() &&
		now.Shards == then.Shards && now.State.Reset == then.State.Reset &&
		slices.Equal(now.Source.Topics, then.Source.Topics) &&
		slices.Equal(now.Source.AcknowledgeLoss, then.Source.AcknowledgeLoss) &&
		reflect.DeepEqual(now.Sinks, then.Sinks)
}

func (r *Record) wantsRestore(config *control.Config) bool {
	return config.Restore != nil && !slices.Contains(r.Restored, config.Restore.Token)
}
