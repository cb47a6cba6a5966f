//go:build servers

package crash

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

// refusingAddr returns a loopback address that refuses connections. It is bound, so nothing else can listen there.
func refusingAddr(t *testing.T) string {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, syscall.Close(socket)) })
	rig.Must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	rig.Must(t, err)
	return fmt.Sprintf("127.0.0.1:%d", bound.(*syscall.SockaddrInet4).Port)
}

func checkOneProblem(t *testing.T, p *rig.Pipeline) {
	t.Helper()
	status, err := p.Status()
	if rig.Must(t, err); len(status.Problems) != 1 || status.Ready {
		t.Errorf("want one problem and no readiness, got %+v", status)
	}
}

func TestUnreachableBroker(t *testing.T) {
	t.Parallel()
	addr := refusingAddr(t)
	p, feed := prepare(t, shared, rig.Options{Edit: func(s *spec) { s.Kafka.Brokers = []string{addr} }}, workload.Options{Records: 2000})
	p.Start()
	p.AwaitProblem("SourceUnavailable", addr, "a broker is unreachable")
	checkOneProblem(t, p)

	p.Edit(func(s *spec) { s.Kafka.Brokers = p.Kafka.Addrs() })
	feed.Finish()
}

func TestMissingTopic(t *testing.T) {
	t.Parallel()
	p := shared.NewPipeline(t, rig.Options{Edit: postgresOnly})
	p.Start()
	awaitStall(t, p, fault.TopicMissing, p.Topic())
	checkOneProblem(t, p)

	rig.Must(t, p.Kafka.CreateTopic(t.Context(), p.Topic(), rig.Partitions, nil))
	p.NewFeed(workload.Options{Records: 2000}).Finish()
}

// Workers report the figures and the cause, of which the operator makes a condition.
func TestWrongFieldPath(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{Workers: 1, Edit: func(s *spec) {
		postgresOnly(s)
		s.Fields.Amount = "order.total"
	}}, workload.Options{})
	feed.Send(50)
	p.Start()
	totals := p.AwaitRecords(50).Totals
	if totals.Counters != (control.Counters{Records: 50, Invalid: 50}) || !strings.Contains(totals.LastInvalid, "order.total (fields.amount) is missing") {
		t.Errorf("the totals do not name the path: %+v", totals)
	}

	p.Edit(func(s *spec) {
		s.Fields.Amount, s.Fields.Dimensions["country"] = "amount", "address.country"
		s.State.Reset++
	})
	p.AwaitStatus("the dimension to be named", func(s control.Status) bool {
		return s.Totals != nil && s.Totals.Counters.Counted > 0 && slices.Equal(s.Totals.AlwaysMissing, []string{"country"})
	})
}
