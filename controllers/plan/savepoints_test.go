package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
)

func hourly(t *testing.T) *world {
	t.Helper()
	w := running(t, 1)
	var err error
	if w.in.Schedule, err = cron.ParseStandard("TZ=UTC @hourly"); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *world) skip(d time.Duration) {
	w.in.Now = w.in.Now.Add(d)
	w.run(5)
}

func TestMissedTimesGiveOneSavepoint(t *testing.T) {
	w := hourly(t)
	w.skip(30 * time.Minute)
	equal(t, "savepoints before the hour", len(w.in.Savepoints), 0)
	w.noSavepoints = true
	w.skip(5 * time.Hour)
	w.skip(5 * time.Hour)
	equal(t, "savepoints", len(w.in.Savepoints), 1)
}

func TestAStaleListAsksForTheSameSavepoint(t *testing.T) {
	for _, trigger := range []func(*world){
		func(w *world) { w.in.Now = w.in.Now.Add(time.Hour) },
		func(w *world) { w.release("v2", "purchases") },
	} {
		w := hourly(t)
		trigger(w)
		w.step()
		equal(t, "savepoints asked for", len(w.last.Take), 1)
		w.in.Now = w.in.Now.Add(30 * time.Second)
		equal(t, "asked for again", fmt.Sprint(Decide(w.in).Take), fmt.Sprint(w.last.Take))
	}
}

func TestRetention(t *testing.T) {
	w := hourly(t)
	done := v1alpha1.SavepointStatus{URL: "s3://mine", CompletedAt: new(metav1.NewTime(w.in.Now))}
	w.in.Savepoints = []v1alpha1.Savepoint{
		{ObjectMeta: metav1.ObjectMeta{Name: "mine"}, Status: done},
		{ObjectMeta: metav1.ObjectMeta{Name: "brief"}, Spec: v1alpha1.SavepointSpec{TTL: new(duration(time.Minute))}, Status: done},
	}
	names := func() (names string) {
		for _, savepoint := range w.in.Savepoints {
			names += " " + strings.TrimPrefix(savepoint.Name, "p-20260101-")[:2]
		}
		return names
	}
	w.skip(time.Hour)
	w.in.Spec.Restore = &v1alpha1.Restore{Savepoint: w.in.Savepoints[1].Name}
	for range 4 {
		w.skip(time.Hour)
	}
	equal(t, "kept by count", names(), " mi 01 04 05")
	w.in.Schedule, w.in.Spec.Restore = nil, nil
	w.skip(100 * time.Hour)
	equal(t, "kept by age", names(), " mi 05")
}

func TestRecordFormat(t *testing.T) {
	stored, err := os.ReadFile("testdata/record-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	record, err := ParseRecord(string(stored))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "record", string(Encode(record))+"\n", string(stored))
	if _, err := ParseRecord(`{"version":2}`); err == nil {
		t.Error("an unknown version was accepted")
	}
}
