//go:build servers

package crash

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/test/rig"
)

var tokenPattern = regexp.MustCompile(`add "([^"]+)" to spec.source.acknowledgeLoss`)

// awaitStall waits for a problem that only a person can resolve.
func awaitStall(t *testing.T, p *rig.Pipeline, reason fault.Reason, phrases ...string) control.Problem {
	t.Helper()
	problem := p.AwaitProblem(string(reason), phrases...)
	if !problem.Stalled {
		t.Errorf("%s is not reported as a stall", reason)
	}
	p.AwaitStatus("the pipeline not to be ready", func(s control.Status) bool { return !s.Ready })
	return problem
}

// acknowledge expects a loss in partition 0 to stop its reader, new records and another loss's token
// notwithstanding, and then gives the token that the problem asks for.
func acknowledge(t *testing.T, p *rig.Pipeline, feed *rig.Feed, gap string) {
	t.Helper()
	token := tokenPattern.FindStringSubmatch(awaitStall(t, p, fault.SourceDataLoss, p.Topic(), gap).Message)
	if token == nil {
		t.Fatal("the problem gives no token")
	}
	feed.Reconnect()
	feed.SendPurchase(feed.Now(), 4200)
	p.Edit(func(s *spec) { s.Source.AcknowledgeLoss = []string{p.Topic() + "/0:1-2"} })
	awaitStall(t, p, fault.SourceDataLoss, token[1])
	p.Throughout(idleTimeout, "the reader stays stopped", func() error {
		status, err := p.Status()
		return cmp.Or(err, rig.Expect(status.Totals == nil || status.Totals.Counters.Records < int64(feed.Taken()), "the totals are %+v", status.Totals))
	})

	p.Edit(func(s *spec) { s.Source.AcknowledgeLoss = slices.Clone(token[1:]) })
	p.AwaitReady()
	feed.Drain()
}

func TestTopicIsTrimmedPastThePosition(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{})
	p.Kill()
	const lost = 30
	position := p.Ends()[p.Topic()][0]
	p.Produce(p.Producer(), strays(p, feed, 0, lost)...)
	var offsets kadm.Offsets
	offsets.AddOffset(p.Topic(), 0, position+lost, -1)
	deleted, err := p.Admin.DeleteRecords(t.Context(), offsets)
	rig.Must(t, cmp.Or(err, deleted.Error()))

	p.Start()
	acknowledge(t, p, feed, fmt.Sprintf("offsets %d to %d were deleted before they were read", position, position+lost-1))
	feed.Finish()
}

func TestTopicIsCreatedAgain(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{})
	_, err := p.Admin.DeleteTopic(t.Context(), p.Topic())
	rig.Must(t, err)
	awaitStall(t, p, fault.TopicMissing, p.Topic())
	rig.Must(t, p.Kafka.CreateTopic(t.Context(), p.Topic(), rig.Partitions, nil))
	// The new topic grows past the old positions, so offsets alone do not show the loss.
	feed.Reconnect()
	feed.Send(5000)

	acknowledge(t, p, feed, "has been deleted and created again")
	feed.Finish()
}
