package health

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
)

// scene is a settled pipeline of two shards on one worker.
type scene struct {
	Input
	t      *testing.T
	worker *control.Status
	writes []time.Time
}

func newScene(t *testing.T) *scene {
	now := time.Date(2026, 1, 1, 0, 0, 0, 900e6, time.UTC)
	worker := &control.Status{Ready: true, Totals: &control.Totals{Watermark: now, LastInvalid: "no amount"}}
	for task := range 3 {
		worker.Tasks = append(worker.Tasks, control.TaskStatus{Task: task, Phase: control.Running, Watermark: now, Checkpointed: now, StateBytes: 1 << 20})
	}
	spec := &v1alpha1.PipelineSpec{Replicas: new(int32(1))}
	spec.Storage.Size = new(resource.MustParse("1Gi"))
	spec.Thresholds = v1alpha1.Thresholds{WatermarkLag: metav1.Duration{Duration: time.Hour}, InvalidPercent: new(int32(5))}
	s := &scene{t: t, worker: worker, Input: Input{
		Now: now, Generation: 1, Spec: spec, Pods: fleet.Fleet{{Name: "p-0", Status: worker}},
		Plan: plan.Plan{Record: &plan.Record{Pods: 1, Owners: []int{0, 0, 0}, Settled: 1}},
	}}
	s.after(0)
	return s
}

// after reconciles once some time has passed. A written status passes through JSON, which rounds its times.
func (s *scene) after(d time.Duration) {
	s.Now = s.Now.Add(d)
	status, write := Status(s.Input)
	if !write {
		return
	}
	s.Previous, s.writes = v1alpha1.PipelineStatus{}, append(s.writes, s.Now)
	if err := json.Unmarshal(plan.Encode(status), &s.Previous); err != nil {
		s.t.Fatal(err)
	}
}

func (s *scene) read(valid, invalid int64) {
	counters := &s.worker.Totals.Counters
	counters.Records, counters.Counted, counters.Invalid = counters.Records+valid+invalid, counters.Counted+valid, counters.Invalid+invalid
}

// expect compares a condition with the start of "STATUS REASON: MESSAGE".
func (s *scene) expect(kind, want string) {
	s.t.Helper()
	condition := meta.FindStatusCondition(s.Previous.Conditions, kind)
	if condition == nil || !strings.HasPrefix(string(condition.Status)+" "+condition.Reason+": "+condition.Message, want) {
		s.t.Errorf("%s is %+v, want %s", kind, condition, want)
	}
}

func TestAFlappingThresholdStillCostsTwoWritesAMinute(t *testing.T) {
	s := newScene(t)
	for i := range 3000 {
		s.read(100, int64(i%7))
		s.worker.Totals.Watermark = s.Now.Add(-time.Duration(i%3) * time.Hour)
		s.after(100 * time.Millisecond)
	}
	for i := range s.writes[2:] {
		if span := s.writes[i+2].Sub(s.writes[i]); span <= time.Minute || span > 70*time.Second {
			t.Fatalf("three writes took %s", span)
		}
	}
}

func TestASuspendedPipelineCostsNoWrites(t *testing.T) {
	s := newScene(t)
	s.Spec.Suspend, s.Pods, s.Plan.Record = true, nil, &plan.Record{Settled: 1}
	for range 5 {
		s.after(time.Minute)
	}
	s.expect(v1alpha1.ConditionReady, "True Suspended")
	if len(s.writes) != 2 {
		t.Errorf("%d writes", len(s.writes))
	}
}

func TestKstatusConditions(t *testing.T) {
	for want, change := range map[string]func(*scene){
		"Ready Running":                 func(*scene) {},
		"Reconciling Rescaling":         func(s *scene) { s.Generation++ },
		"Reconciling Upgrading":         func(s *scene) { s.Plan.Record.Upgrade = &plan.Upgrade{} },
		"Reconciling RollingBack":       func(s *scene) { s.Plan.Record.Upgrade = &plan.Upgrade{RollingBack: true} },
		"Reconciling Deleting":          func(s *scene) { s.Plan.Config.Purge = true },
		"Reconciling SourceUnavailable": func(s *scene) { s.Plan.Obstacle = plan.Obstacle{Reason: "SourceUnavailable"} },
		"Stalled RolledBack":            func(s *scene) { s.Plan.Record.Rejected = &plan.Rejection{} },
		"Stalled UpgradeFailed":         func(s *scene) { s.Plan.Overdue = "late" },
		"Stalled InvalidSpec":           func(s *scene) { s.Plan, s.Hindrance = plan.Plan{}, plan.Obstacle{Reason: "InvalidSpec", Stalled: true} },
		"Stalled Unknown":               func(s *scene) { s.Plan.Obstacle = plan.Obstacle{Reason: "not a reason", Stalled: true} },
	} {
		s := newScene(t)
		change(s)
		s.after(time.Second)
		holding, reason, _ := strings.Cut(want, " ")
		for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
			s.expect(kind, map[bool]string{true: "True ", false: "False "}[kind == holding]+reason)
		}
	}
}

func TestOnlyInvalidRecordsStallAtOnce(t *testing.T) {
	s := newScene(t)
	s.read(0, 3)
	s.after(time.Second)
	s.expect(v1alpha1.ConditionStalled, "True AllRecordsInvalid: 3 of the last 3 records were invalid; the latest: no amount")
	s.read(1, 0)
	s.after(time.Second)
	s.expect(v1alpha1.ConditionReady, "True")
	s.expect(v1alpha1.ConditionRecordsValid, "False TooManyInvalid")
}

func TestRecentRecordsAreJudgedHoweverSlowlyTheyCome(t *testing.T) {
	s := newScene(t)
	s.read(1e6, 0)
	s.after(time.Minute)
	for range 10 {
		s.expect(v1alpha1.ConditionRecordsValid, "True")
		s.read(0, 10)
		s.after(time.Minute)
	}
	s.expect(v1alpha1.ConditionReady, "False AllRecordsInvalid")
	s.read(10, 0)
	s.after(time.Minute)
	s.expect(v1alpha1.ConditionReady, "True")
}

func TestAFilterThatPassesNothingAndAFullWindowAreReported(t *testing.T) {
	s := newScene(t)
	s.read(1000, 0)
	s.after(time.Minute)
	s.worker.Totals.Counters.Records += 10_000
	s.worker.Totals.Counters.Filtered += 10_000
	s.after(time.Minute)
	s.expect(v1alpha1.ConditionRecordsValid, "False AllRecordsFiltered")

	s.read(1000, 0)
	s.worker.Totals.Overflow = control.Overflow{Events: 1, Dimension: "sku", Open: true}
	s.after(time.Minute)
	s.expect(v1alpha1.ConditionRecordsValid, "False TooManyGroups")

	s.read(1000, 0)
	s.worker.Totals.Overflow = control.Overflow{}
	s.worker.Totals.AlwaysMissing, s.worker.Totals.MissingFingerprint = []string{"sku"}, []string{"amout"}
	s.after(time.Minute)
	s.expect(v1alpha1.ConditionRecordsValid, "False FieldNeverSeen: No counted event has had a value for fields.dimensions.sku, amout in deduplication.fingerprint")
}

func TestLagAndSizeAreReportedButKeepReady(t *testing.T) {
	s := newScene(t)
	s.worker.Tasks[0].HeldBy = "orders/0"
	s.worker.Tasks[1] = control.TaskStatus{Task: 1, Phase: control.Running, HeldBy: "orders/3", StateBytes: 900 << 20, Checkpointed: s.Now}
	s.worker.Partitions = []control.PartitionStatus{{Topic: "orders"}, {Topic: "orders", Partition: 3, Waiting: "a transaction is open"}}
	s.worker.Problems = []control.Problem{{Component: control.Sinks, Reason: "SinksUnavailable", Message: "timeout"}}
	s.after(4 * time.Hour)
	s.expect(v1alpha1.ConditionWatermarkCurrent,
		"False WatermarkLagging: The watermark is 4h behind, above the threshold of 1h0m0s. It is held by partition orders/3: a transaction is open")
	s.expect(v1alpha1.ConditionStateWithinLimit, "False StateTooLarge: The state is 902Mi, above the threshold of 820Mi")
	s.expect(v1alpha1.ConditionCheckpointsCurrent, "False CheckpointOverdue")
	s.expect(v1alpha1.ConditionSinksAvailable, "False SinksUnavailable: timeout")
	s.expect(v1alpha1.ConditionReady, "True")

	s.Pods = nil
	s.after(time.Hour)
	s.expect(v1alpha1.ConditionWatermarkCurrent, "False WatermarkLagging: The watermark is 5h behind, above the threshold of 1h0m0s. It is held by shard-0, which is not running")
}
