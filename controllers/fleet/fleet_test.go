package fleet

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// worker answers with a body, or fails with an error.
type worker struct{ answer atomic.Pointer[answer] }

type answer struct {
	body string
	err  error
}

func (w *worker) RoundTrip(*http.Request) (*http.Response, error) {
	answer := w.answer.Load()
	if answer.err != nil {
		return nil, answer.err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(answer.body))}, nil
}

func TestAWorkerIsLostOnlyAfterItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pods := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "p-7", UID: "a"}, Status: corev1.PodStatus{
			PodIP:             "127.0.0.1",
			ContainerStatuses: []corev1.ContainerStatus{{Name: Container, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}},
		}}}
		var w worker
		var wakes atomic.Int32
		w.answer.Store(&answer{body: "{}"})
		prober := NewProber(t.Context(), &w, func() { wakes.Add(1) })
		if _, complete := prober.Watch(pods); complete {
			t.Error("a pod that was never asked counts as observed")
		}
		synctest.Wait()
		for i, step := range []struct {
			answer                      answer
			wait                        time.Duration
			answers, steady, lost, woke bool
		}{
			{answer{body: `{"ready":true}`}, 3 * time.Second, true, false, false, true},
			{answer{body: `{"ready":true,"totals":{"counters":{"records":1}}}`}, 4 * time.Second, true, true, false, false},
			{answer{err: os.ErrDeadlineExceeded}, 8 * time.Second, true, false, false, true},
			{answer{err: os.ErrDeadlineExceeded}, 4 * time.Second, false, false, true, false},
			{answer{body: "{}"}, 2 * time.Second, true, false, false, true},
			{answer{err: errors.New("refused")}, 2 * time.Second, false, false, false, true},
		} {
			wakes.Store(0)
			w.answer.Store(&step.answer)
			time.Sleep(step.wait)
			reports, _ := prober.Watch(pods)
			pod := Observe(pods, reports, time.Now()).At(7)
			if (pod.Status != nil) != step.answers || pod.Steady != step.steady || pod.Lost != step.lost || pod.Stuck != step.lost || (wakes.Load() > 0) != step.woke {
				t.Errorf("step %d: %+v, %d wakes", i, pod, wakes.Load())
			}
		}
	})
}

func TestTroubleNamesItsCause(t *testing.T) {
	exited := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}}
	pulling := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "not found"}}
	for want, status := range map[string]corev1.PodStatus{
		"is not scheduled: no room":              {Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no room"}}},
		"exited with code 137 (OOMKilled)":       {ContainerStatuses: []corev1.ContainerStatus{{Name: Container, LastTerminationState: exited}}},
		"cannot start (ErrImagePull): not found": {ContainerStatuses: []corev1.ContainerStatus{{Name: Container, State: pulling}}},
		"is starting":                            {},
	} {
		pod := Observe([]corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "p-0"}, Status: status}}, nil, time.Now()).At(0)
		if pod.Trouble != want || pod.Stuck {
			t.Errorf("got %+v, want %s", pod, want)
		}
	}
}

func TestADeletedPodIsStuckOnlyWellAfterItsGracePeriod(t *testing.T) {
	now := time.Now()
	pods := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{Name: "p-0", DeletionTimestamp: new(metav1.NewTime(now))}}}
	for after, stuck := range map[time.Duration]bool{15 * time.Second: false, 25 * time.Second: true} {
		if pod := Observe(pods, nil, now.Add(after)).At(0); pod.Stuck != stuck || !pod.Leaving {
			t.Errorf("after %s: %+v", after, pod)
		}
	}
}
