package plan

import (
	"fmt"
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
)

func equal[T comparable](t failer, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestAnUpgradeHandsEveryTaskOff(t *testing.T) {
	for replicas := 1; replicas <= 4; replicas++ {
		w := running(t, int32(replicas))
		w.release("v2", "purchases")
		w.settle()
		equal(t, "images", w.images(), strings.TrimSpace(strings.Repeat("v2 ", replicas)))
		equal(t, "interrupted tasks", w.interrupted, 0)
		equal(t, "pods started", w.started, replicas+1)
		equal(t, "savepoints", len(Newest(w.in.Savepoints)), 1)
		equal(t, "restores", len(w.restores), 0)
	}
}

func TestAnUpgradeWithoutSurgeAddsNoPod(t *testing.T) {
	for replicas, interrupted := range map[int32]int{1: shards + 1, 2: 0} {
		w := running(t, replicas)
		w.in.Spec.Upgrade.Surge = new(false)
		w.release("v2", "purchases")
		w.settle()
		equal(t, "pods started", w.started, int(replicas))
		equal(t, "interrupted tasks", w.interrupted, interrupted)
	}
}

func TestNewRulesRestartNoPodUnlessTheyNeedAnotherSecret(t *testing.T) {
	w := running(t, 2)
	w.release("v1", "orders")
	w.settle()
	equal(t, "pods started", w.started, 0)
	equal(t, "topic", w.last.Config.Pipeline().Source.Topics[0], "orders")
	w.release("v1", "orders", "password")
	w.settle()
	equal(t, "pods started", w.started, 3)
	w.release("v1", "orders")
	w.settle()
	equal(t, "pods started", w.started, 3)
}

func TestABadImageIsRolledBackWithoutDisturbance(t *testing.T) {
	w := running(t, 2)
	w.release("missing", "purchases")
	w.settle()
	w.run(200)
	w.expect("rolled back before it ran any task", "Pod p-2 has the image missing")
	equal(t, "images", w.images(), "v1 v1")
	equal(t, "pods started", w.started, 1)
	equal(t, "interrupted tasks and restores", w.interrupted+len(w.restores), 0)

	w.release("v1", "purchases")
	w.settle()
	equal(t, "rejection after a revert", w.last.Record.Rejected, nil)
	equal(t, "pods started", w.started, 1)
}

func TestAReleaseThatRanIsRolledBackWithItsState(t *testing.T) {
	for topic, cause := range map[string]string{"missing": "no such topic", "garbage": "most records are invalid"} {
		w := running(t, 2)
		w.release("v2", topic)
		w.until("restored", func() bool { return len(w.restores) > 0 })
		equal(t, "v2 runs at the restore", strings.Contains(w.images(), "v2"), false)
		w.settle()
		w.expect("with the state of Savepoint p-upgrade-", cause, "RolledBack")
		equal(t, "images", w.images(), "v1 v1")
		equal(t, "topic", w.last.Config.Pipeline().Source.Topics[0], "purchases")
		equal(t, "restored from", w.restores[0].URL, w.in.Savepoints[0].Status.URL)
		equal(t, "restores", len(w.restores), 1)
	}
}

func TestARevertDuringAnUpgradeRollsBack(t *testing.T) {
	w := running(t, 2)
	w.release("v1", "missing")
	w.run(10)
	w.release("v1", "purchases")
	if seconds := w.settle(); seconds > 15 {
		t.Errorf("the revert took %d s", seconds)
	}
	equal(t, "restores", len(w.restores), 1)
	equal(t, "rejection", w.last.Record.Rejected, nil)
}

func TestASecondBadEditKeepsTheFallback(t *testing.T) {
	w := running(t, 1)
	w.release("v1", "missing")
	w.run(20)
	w.release("missing", "missing")
	w.settle()
	equal(t, "images", w.images(), "v1")
	equal(t, "topic", w.last.Config.Pipeline().Source.Topics[0], "purchases")
	equal(t, "restores", len(w.restores), 1)
}

func TestAFixIsNeverBlocked(t *testing.T) {
	for _, broken := range [][2]string{{"missing", "purchases"}, {"v1", "missing"}} {
		w := newWorld(t, 3)
		w.release(broken[0], broken[1])
		w.run(20)
		equal(t, "stalled", w.last.Obstacle.Stalled, true)
		w.release("v2", "purchases", "password")
		if seconds := w.settle(); seconds > 20 {
			t.Errorf("the fix of %v took %d s", broken, seconds)
		}
		equal(t, "images", w.images(), "v2 v2 v2")
	}
}

func TestAnUpgradeGivesUpOnItsSavepoint(t *testing.T) {
	w := running(t, 1)
	w.noSavepoints = true
	w.release("v1", "missing")
	w.settle()
	w.expect("SavepointSkipped", "without its state")
	equal(t, "savepoints and restores", len(w.in.Savepoints)+len(w.restores), 0)
}

func TestWhatIsNotRolledBack(t *testing.T) {
	for name, edit := range map[string]func(*world){
		"new state":    func(w *world) { w.in.Desired.Rules.Config.Pipeline().State.Reset = 1 },
		"a restore":    func(w *world) { w.askRestore("a") },
		"rollback off": func(w *world) { w.in.Spec.Upgrade.Rollback = new(false) },
	} {
		w := running(t, 1)
		w.release("v1", "missing")
		edit(w)
		w.run(200)
		equal(t, name+" is overdue", strings.Contains(w.last.Overdue, "no such topic"), true)
		equal(t, name+" is rolled back", w.saw("RollingBack"), false)
	}
}

func TestANewOperatorChangesOnlyPodsThatNeverWorked(t *testing.T) {
	w := running(t, 2)
	w.in.Desired.Template.Digest = "v1-by-a-new-operator"
	w.run(100)
	w.release("v1", "orders")
	w.in.Desired.Template.Digest = "v1-by-a-new-operator"
	w.settle()
	equal(t, "pods started", w.started, 0)

	w = newWorld(t, 1)
	w.in.Desired.Template.Digest = "missing"
	w.run(20)
	w.in.Desired.Template.Digest = "v1"
	w.settle()
	equal(t, "images", w.images(), "v1")
}

func (w *world) askRestore(token string) {
	w.in.Spec.Restore, w.in.Restore = &v1alpha1.Restore{URL: "s3://" + token}, &control.Restore{Token: token, URL: "s3://" + token}
	w.in.Generation++
}

func TestARestoreIsIssuedOnceAndWithItsRules(t *testing.T) {
	w := running(t, 2)
	w.release("v2", "orders")
	w.askRestore("a")
	w.until("restored", func() bool { return len(w.restores) > 0 })
	equal(t, "topic", w.last.Config.Pipeline().Source.Topics[0], "orders")
	// A savepoint taken now would be the newest, which is what a state URL restores.
	equal(t, "savepoints", len(w.in.Savepoints), 0)
	w.settle()
	w.release("v3", "orders")
	w.settle()
	equal(t, "restore in the Config", w.last.Config.Restore, nil)
	equal(t, "restores", fmt.Sprint(w.restores), "[{a s3://a}]")
}

func TestAFailingRestoreCanBeWithdrawn(t *testing.T) {
	w := running(t, 1)
	w.cutOff = true
	w.askRestore("a")
	w.run(2)
	w.in.Spec.Restore, w.in.Restore = nil, nil
	w.run(1)
	equal(t, "restore in the Config", w.last.Config.Restore, nil)
}

func TestSuspensionDoesNotCountAgainstARelease(t *testing.T) {
	w := running(t, 2)
	w.release("v2", "purchases")
	w.run(8)
	w.suspend(true)
	w.run(500)
	equal(t, "pods", len(w.pods), 0)
	w.suspend(false)
	w.settle()
	equal(t, "images", w.images(), "v2 v2")
}
