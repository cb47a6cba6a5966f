package objectsink_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
	"tidemark.dev/tidemark/runtime/store"
)

var errInjected = errors.New("injected")

// world is a store that several writers share, and the writes that are still on their way to it.
type world struct {
	*store.Memory
	random  *rand.Rand
	delayed []func() error
}

// flaky is one writer's view of the world. Each call first lets the others run.
type flaky struct {
	*world
	yield func(struct{}) bool
}

func (f flaky) call(effect func() error) error {
	if !f.yield(struct{}{}) {
		return errInjected
	}
	switch f.random.IntN(100) {
	case 0:
	case 1:
		_ = effect()
	case 2:
		f.delayed = append(f.delayed, effect)
	case 3:
		f.delayed = append(f.delayed, effect)
		return effect()
	default:
		return effect()
	}
	return errInjected
}

func (f flaky) Create(ctx context.Context, key string, content []byte) error {
	return f.call(func() error { return f.Memory.Create(ctx, key, content) })
}

func (f flaky) Put(ctx context.Context, key string, content io.Reader) error {
	return f.call(func() error { return f.Memory.Put(ctx, key, content) })
}

func (f flaky) Delete(ctx context.Context, key string) error {
	return f.call(func() error { return f.Memory.Delete(ctx, key) })
}

func (f flaky) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := f.call(ctx.Err); err != nil {
		return nil, err
	}
	return f.Memory.Get(ctx, key)
}

func (f flaky) List(ctx context.Context, prefix string) ([]string, error) {
	if err := f.call(ctx.Err); err != nil {
		return nil, err
	}
	return f.Memory.List(ctx, prefix)
}

// run writes the rows of successive offsets, a few at a time, and claims again after each error.
func (f flaky) run(t *testing.T, owner sink.Owner, acknowledged *int64) {
	for f.yield(struct{}{}) {
		floor := *acknowledged
		session, mark, err := open(f).Claim(t.Context(), task, owner)
		if err == nil && mark.Offset < floor {
			t.Errorf("a claim found offset %d after %d was acknowledged", mark.Offset, floor)
		}
		for err == nil {
			var rows []sink.Row
			for range f.random.IntN(4) {
				rows = append(rows, rowsAt(mark.Offset)...)
				mark.Offset++
			}
			if _, err = session.Write(t.Context(), rows, mark); err == nil {
				*acknowledged = max(*acknowledged, mark.Offset)
			}
		}
		if fault.ReasonOf(err) != "" {
			t.Error(err)
		}
		if errors.Is(err, fault.ErrFenced) {
			return
		}
	}
}

func TestEachRowOnceUnderAnyInterleaving(t *testing.T) {
	var rows int64
	for seed := range uint64(200) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { rows += interleave(t, seed) })
	}
	if !t.Failed() && rows == 0 {
		t.Error("no writer made progress")
	}
}

// interleave runs writers in bursts, so that some sleep at any step while the chain moves far on.
func interleave(t *testing.T, seed uint64) (acknowledged int64) {
	w := &world{Memory: store.NewMemory(), random: rand.New(rand.NewPCG(seed, 0))}
	var writers []func() (struct{}, bool)
	owner := sink.Owner{Generation: 1}
	for range 60 {
		if len(writers) == 0 || w.random.IntN(5) == 0 {
			owner.Epoch += int64(w.random.IntN(3) / 2)
			own := owner
			step, stop := iter.Pull(func(yield func(struct{}) bool) { flaky{w, yield}.run(t, own, &acknowledged) })
			defer stop()
			writers = append(writers, step)
		}
		step := writers[len(writers)-1-w.random.IntN(min(4, len(writers)))]
		for range []int{1, 1, 2, 3, 5, 80}[w.random.IntN(6)] {
			step()
		}
		if len(w.delayed) > 0 && w.random.IntN(3) == 0 {
			i := w.random.IntN(len(w.delayed))
			_ = w.delayed[i]()
			w.delayed = slices.Delete(w.delayed, i, i+1)
		}
	}
	if visible := bytes.Count(bytes.Join(lines(t, w.Memory, sinktest.TooLate), nil), []byte("\n")); int64(visible) < acknowledged {
		t.Errorf("%d rows are visible, but %d were acknowledged", visible, acknowledged)
	}

	// Nothing that was under way may take effect after this claim.
	owner.Epoch++
	_, mark := write(t, w.Memory, owner, 0)
	for _, step := range writers {
		for range 20 {
			step()
		}
	}
	for _, effect := range w.delayed {
		_ = effect()
	}
	if got, err := open(w.Memory).Peek(t.Context(), task); err != nil || got != mark {
		t.Errorf("the mark went from %+v to %+v (error %v)", mark, got, err)
	}
	wantRowsThrough(t, w.Memory, mark.Offset)
	return acknowledged
}

// outpaced is the store of a claim during each of whose writes another session writes first.
type outpaced struct {
	store.Store
	rival func()
}

func (o outpaced) Create(ctx context.Context, key string, content []byte) error {
	o.rival()
	return o.Store.Create(ctx, key, content)
}

func TestAClaimStopsAWriterThatIsAlwaysFaster(t *testing.T) {
	s := store.NewMemory()
	zombie, mark := write(t, s, sink.Owner{Generation: 1, Epoch: 1}, 0)
	var stopped error
	_, claimed := write(t, outpaced{s, func() {
		if stopped == nil {
			mark.Offset++
			_, stopped = zombie.Write(t.Context(), rowsAt(mark.Offset-1), mark)
		}
	}}, sink.Owner{Generation: 1, Epoch: 2}, 0)
	wantRowsThrough(t, s, claimed.Offset)
}

// dozing is the store of a claim that sleeps between finding the last commit and reading it.
type dozing struct {
	store.Store
	meanwhile func()
}

func (d dozing) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	if strings.HasSuffix(key, ".commit") {
		d.meanwhile()
	}
	return d.Store.Get(ctx, key)
}

func TestAClaimDisregardsACommitThatAZombieRefilled(t *testing.T) {
	s := store.NewMemory()
	zombie, stale := write(t, s, sink.Owner{Generation: 1, Epoch: 1}, 0)
	current, _ := write(t, s, sink.Owner{Generation: 1, Epoch: 2}, 0)
	current.Close()
	_, claimed := write(t, dozing{s, sync.OnceFunc(func() {
		write(t, s, sink.Owner{Generation: 1, Epoch: 2}, 20)
		if _, err := zombie.Write(t.Context(), rowsAt(99), stale); err == nil {
			t.Error("the zombie wrote")
		}
	})}, sink.Owner{Generation: 1, Epoch: 3}, 0)
	wantRowsThrough(t, s, claimed.Offset)
}
