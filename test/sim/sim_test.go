package sim_test

import (
	"flag"
	"os"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/test/sim"
	"tidemark.dev/tidemark/test/sim/posts"
	"tidemark.dev/tidemark/test/sim/purchases"
	"tidemark.dev/tidemark/test/sim/swipes"
)

var (
	first    = flag.Uint64("seed", 1, "the first seed")
	count    = flag.Uint64("seeds", 300, "how many seeds to run")
	failures = flag.Int("failures", 1, "how many seeds may fail before the rest are left out")
	verbose  = flag.Bool("story", false, "print everything that happens")
)

func TestMain(m *testing.M) {
	// A run keeps almost nothing alive, so by default the collector would never rest.
	debug.SetGCPercent(1600)
	os.Exit(m.Run())
}

// eachKind runs a test for each kind of pipeline. Seeds mostly try the engine, so one kind runs all and the rest a share.
func eachKind(t *testing.T, test func(t *testing.T, workload sim.NewWorkload, count uint64)) {
	for _, kind := range []struct {
		name     string
		workload sim.NewWorkload
		share    uint64
	}{
		{"revenue", purchases.New, 1},
		{"trending", posts.New, 3},
		{"fraud", swipes.New, 3},
	} {
		t.Run(kind.name, func(t *testing.T) { test(t, kind.workload, max(1, *count/kind.share)) })
	}
}

func options(workload sim.NewWorkload, seed uint64) sim.Options {
	o := sim.Options{Workload: workload, Seed: seed}
	if *verbose {
		o.Trace = os.Stdout
	}
	return o
}

func TestPromisesHold(t *testing.T) { eachKind(t, promisesHold) }

func promisesHold(t *testing.T, workload sim.NewWorkload, count uint64) {
	began, failed := time.Now(), 0
	for seed := *first; seed < *first+count; seed++ {
		if _, err := sim.Run(options(workload, seed)); err != nil {
			t.Errorf("%v\nreplay it with: go test ./test/sim -run %s -seed %d -seeds 1 -story", err, t.Name(), seed)
			if failed++; failed == *failures {
				return
			}
		}
	}
	t.Logf("%d seeds, %s each", count, time.Since(began)/time.Duration(count))
}

func TestTheSameInputGivesTheSameBooks(t *testing.T) { eachKind(t, sameBooks) }

func sameBooks(t *testing.T, workload sim.NewWorkload, count uint64) {
	for seed := *first; seed <= *first+count/20; seed++ {
		var want string
		for variant := uint64(1); variant <= 4; variant++ {
			o := options(workload, seed)
			o.Variant = variant
			books, err := sim.Run(o)
			if err != nil {
				t.Fatalf("variant %d of %v", variant, err)
			}
			if variant == 1 {
				want = books
			}
			if books != want || books == "" {
				t.Fatalf("variant %d of seed %d gives\n%s\nbut the first gave\n%s", variant, seed, books, want)
			}
		}
	}
}

func TestASeedReplaysExactly(t *testing.T) { eachKind(t, replaysExactly) }

func replaysExactly(t *testing.T, workload sim.NewWorkload, count uint64) {
	for seed := *first; seed <= *first+count/20; seed++ {
		var traces [2]strings.Builder
		for i := range traces {
			if _, err := sim.Run(sim.Options{Workload: workload, Seed: seed, Trace: &traces[i]}); err != nil {
				t.Fatal(err)
			}
		}
		again := strings.Split(traces[1].String(), "\n")
		for i, line := range strings.Split(traces[0].String(), "\n") {
			if line != again[i] {
				t.Fatalf("seed %d, line %d: first\n%s\nand then\n%s", seed, i+1, line, again[i])
			}
		}
	}
}
