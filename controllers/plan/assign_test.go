package plan

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests. -rapid.seed=0 picks one at random.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

func TestSpreadIsEvenInEveryPrefixAndStable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		owners := rapid.SliceOfN(rapid.IntRange(-1, 9), 2, 40).Draw(t, "owners")
		hosts := rapid.SliceOfNDistinct(rapid.IntRange(0, 9), 1, 8, rapid.ID).Draw(t, "hosts")
		next := spread(owners, hosts)
		load := make([]int, len(hosts))
		for _, owner := range next[:len(next)-1] {
			load[slices.Index(hosts, owner)]++
			if slices.Max(load)-slices.Min(load) > 1 {
				t.Fatalf("%v is uneven", next)
			}
		}
		// Moves finish one by one, and the rest must keep their destinations.
		for _, task := range rapid.SliceOf(rapid.IntRange(0, len(owners)-1)).Draw(t, "moved") {
			owners[task] = next[task]
		}
		equal(t, "placement after some moves", fmt.Sprint(spread(owners, hosts)), fmt.Sprint(next))
	})
}

func TestRescalingMovesFewTasks(t *testing.T) {
	owners := make([]int, 25)
	for _, step := range []struct {
		hosts []int
		moved int
	}{{[]int{0, 1, 2}, 16}, {[]int{0, 1}, 8}, {[]int{0, 1, 2}, 8}} {
		next, moved := spread(owners, step.hosts), 0
		for task := range next {
			if next[task] != owners[task] {
				moved++
			}
		}
		equal(t, fmt.Sprint("tasks moved for ", step.hosts), moved, step.moved)
		owners = next
	}
}

func TestRescalingRestartsNoPodAndInterruptsNoTask(t *testing.T) {
	w := running(t, 1)
	w.scale(3)
	w.settle()
	equal(t, "owners", fmt.Sprint(w.last.Record.Owners), "[0 1 2 0 1 2 0]")
	w.scale(2)
	w.settle()
	equal(t, "pods started", w.started, 2)
	equal(t, "pods", w.images(), "v1 v1")
	equal(t, "interrupted tasks", w.interrupted, 0)
}

func TestAMoveWaitsForItsPrefetchButNotForEver(t *testing.T) {
	w := running(t, 1)
	w.slowStore = true
	w.scale(2)
	if seconds := w.settle(); seconds < 30 || seconds > 40 {
		t.Errorf("the move took %d s", seconds)
	}
}

func TestASteadyPipelineChangesNothing(t *testing.T) {
	w := running(t, 3)
	before := string(Encode(w.last))
	w.run(300)
	equal(t, "plan", string(Encode(w.last)), before)
}

func TestTasksLeaveADeadNodeAndReturn(t *testing.T) {
	for replicas := int32(1); replicas <= 3; replicas++ {
		w := running(t, replicas)
		w.pods[0].dead = true
		seconds := w.until("moved", func() bool { return !slices.Contains(w.last.Record.Owners, 0) })
		if seconds < 10 || seconds > 20 {
			t.Errorf("with %d replicas the tasks moved after %d s", replicas, seconds)
		}
		w.run(30)
		equal(t, "workers", len(w.in.Pods.Answering()), int(replicas))
		equal(t, "obstacle", w.last.Obstacle, Obstacle{})
		w.pods[0].dead = false
		w.run(30)
		equal(t, "pods", len(w.pods), int(replicas))
	}
}

func TestARestartingContainerKeepsItsTasks(t *testing.T) {
	w := running(t, 2)
	serial := w.last.Config.Serial
	w.pods[0].dead = true
	w.run(8)
	w.pods[0].dead = false
	w.run(20)
	equal(t, "serial", w.last.Config.Serial, serial)
}

func TestAnOperatorThatIsCutOffMovesNothing(t *testing.T) {
	w := running(t, 3)
	serial := w.last.Config.Serial
	w.cutOff = true
	w.run(100)
	equal(t, "spare pods", w.started, 1)
	// The pods come back into reach one after another.
	w.cutOff, w.pods[1].dead = false, true
	w.run(1)
	equal(t, "interrupted tasks", w.interrupted, 0)
	w.pods[1].dead = false
	w.run(40)
	equal(t, "serial", w.last.Config.Serial, serial)
}

func TestAnUpgradeGoesPastADeadNode(t *testing.T) {
	w := running(t, 2)
	w.pods[1].dead = true
	w.run(40)
	w.release("v2", "purchases")
	w.settle()
	equal(t, "images", w.images(), "v2 v2")
	equal(t, "rejection", w.last.Record.Rejected, nil)
}

func TestAnyHistoryConverges(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := running(t, rapid.Int32Range(1, 3).Draw(t, "replicas"))
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "choice") }
		for range rapid.IntRange(1, 8).Draw(t, "edits") {
			switch pod := w.pods[rapid.IntRange(0, 3).Draw(t, "pod")]; pick("scale", "release", "release", "suspend", "node", "delete", "cut") {
			case "scale":
				w.scale(rapid.Int32Range(1, 4).Draw(t, "replicas"))
			case "release":
				w.release(pick("v1", "v2", "missing"), pick("purchases", "orders", "missing"), pick("a", "b"))
			case "suspend":
				w.suspend(!w.in.Spec.Suspend)
			case "node":
				if pod != nil {
					pod.dead = !pod.dead
				}
			case "delete":
				if pod != nil {
					pod.deleted = true
				}
			case "cut":
				w.cutOff = !w.cutOff
			}
			w.run(rapid.IntRange(1, 90).Draw(t, "seconds"))
		}
		w.cutOff = false
		for _, pod := range w.pods {
			pod.dead = false
		}
		w.suspend(false)
		w.release("final", "purchases")
		w.settle()
		equal(t, "rejection", w.last.Record.Rejected, nil)
		equal(t, "pods", len(w.in.Pods.Answering()), int(*w.in.Spec.Replicas))
		for _, pod := range w.in.Pods.Answering() {
			equal(t, "image", pod.Template, "final")
		}
	})
}
