package recount

import (
	"context"
	"errors"
	"maps"
	"testing"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/objectsink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
	"tidemark.dev/tidemark/runtime/store"
)

// mortalStore dies at its nth conditional write, just after that has taken effect.
type mortalStore struct {
	store.Store
	left *int
}

func (s mortalStore) Create(ctx context.Context, key string, content []byte) error {
	err := s.Store.Create(ctx, key, content)
	if *s.left--; *s.left == 0 {
		return errKilled
	}
	return err
}

func TestEachSinkGetsACorrectionOnceWhereverItsWriterDies(t *testing.T) {
	rows := []sink.Row{sinktest.NewResult("JP", 2<<32+1, "FINAL").Row(), sinktest.NewResult("US", 2<<32+1, "FINAL").Row()}
	for point, died := 1, true; died; point++ {
		left := point
		p, stores := pipeline{Site: new(generation.Site)}, []store.Store{store.NewMemory(), store.NewMemory()}
		for _, s := range stores {
			p.Sinks = append(p.Sinks, objectsink.New(mortalStore{s, &left}, "files", sinktest.Outputs))
		}
		err := p.Publish(t.Context(), 2, rows)
		if died = errors.Is(err, errKilled); !died && (err != nil || point < 6) {
			t.Fatalf("at write %d: %v", point, err)
		}
		left = 0
		must(t, p.Publish(t.Context(), 2, rows))
		for i, s := range stores {
			if files, err := s.List(t.Context(), "results/"); err != nil || len(files) != 1 {
				t.Fatalf("after a death at write %d, sink %d has the files %v: %v", point, i, files, err)
			}
		}
	}
}

func TestTheStreamHasReachedWhatEveryShardHas(t *testing.T) {
	sources := []engine.SourceID{{Name: "t"}}
	got := reached([]engine.State{
		{Sources: sources, Inputs: engine.Inputs{{{Mark: 5}, {Mark: 9}, {Mark: 3}}}},
		{Sources: sources, Inputs: engine.Inputs{{{Mark: 7}, {Mark: 8}}}},
	})
	if !maps.Equal(got, map[Place]int64{{"t", 0}: 5, {"t", 1}: 8}) {
		t.Errorf("got %v", got)
	}
}
