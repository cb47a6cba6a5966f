package rig

import (
	"cmp"
	"fmt"
	"net/url"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/bucket"
)

// open opens a place in the spec, past the proxy.
func (p *Pipeline) open(place string) store.Store {
	p.t.Helper()
	if s := p.stores[place]; s != nil {
		return s
	}
	u, err := url.Parse(place)
	Must(p.t, err)
	spec := v1alpha1.ObjectStore{URL: place}
	if u.Scheme == "s3" {
		u.RawQuery = "endpoint=" + p.S3.Endpoint
		spec = v1alpha1.ObjectStore{URL: u.String(), S3: &v1alpha1.S3Credentials{AccessKeyID: s3KeyID, SecretAccessKey: s3Key}}
	}
	s, closer, err := bucket.Open(p.t.Context(), spec, secret.Dir(p.secretsDir()))
	Must(p.t, err)
	p.t.Cleanup(func() { Must(p.t, closer.Close()) })
	p.stores[place] = s
	return s
}

// State returns the part of the store that holds the pipeline's state.
func (p *Pipeline) State() store.Store {
	return store.Sub(p.open(p.Config.Pipeline().Checkpoints.URL), p.Config.StatePrefix())
}

// TaskState returns the part of the store that holds a task's checkpoints.
func (p *Pipeline) TaskState(task int) store.Store {
	return store.Sub(p.State(), "tasks/"+control.TaskName(task, p.Merger())+"/")
}

// Checkpoint returns a task's newest checkpoint.
func (p *Pipeline) Checkpoint(task int) (head checkpoint.Manifest, state engine.State) {
	p.t.Helper()
	p.Await("a checkpoint", func() (err error) {
		if head, err = checkpoint.Head(p.t.Context(), p.TaskState(task)); err == nil {
			state, err = engine.DecodeState(head.State)
		}
		return err
	})
	return head, state
}

// Checkpointed returns how many source offsets a shard's newest checkpoint covers.
func (p *Pipeline) Checkpointed(shard int) (offsets int64) {
	p.t.Helper()
	_, state := p.Checkpoint(shard)
	for _, inputs := range state.Inputs {
		for _, input := range inputs {
			offsets += input.Mark
		}
	}
	return offsets
}

// AwaitCheckpoints waits until every shard's checkpoint covers the source as it is now.
func (p *Pipeline) AwaitCheckpoints() {
	p.t.Helper()
	var want int64
	for _, ends := range p.Ends() {
		for _, end := range ends {
			want += end
		}
	}
	for shard := range p.Merger() {
		p.Await(fmt.Sprintf("the checkpoint of shard %d", shard), func() error {
			got := p.Checkpointed(shard)
			return Expect(got == want, "it covers %d offsets of %d", got, want)
		})
	}
}

// Ends returns the end offset of every source partition, by topic.
func (p *Pipeline) Ends() map[string][]int64 {
	p.t.Helper()
	ends := map[string][]int64{}
	p.Await("the source's offsets", func() error {
		listed, err := p.Admin.ListEndOffsets(p.t.Context(), p.Config.Pipeline().Source.Topics...)
		for topic, partitions := range listed {
			ends[topic] = make([]int64, len(partitions))
			for n := range ends[topic] {
				ends[topic][n] = partitions[int32(n)].Offset
			}
		}
		return cmp.Or(err, listed.Error())
	})
	return ends
}
