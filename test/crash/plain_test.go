//go:build servers

package crash

import (
	"cmp"
	"testing"

	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

func TestPlainRun(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{}, workload.Options{Records: 50_000})
	warmUp(t, p, feed)
	if report := feed.Finish(); report.TooLate == 0 || report.Conflicts == 0 || report.Invalid == 0 {
		t.Errorf("a side output went untested: %v", report)
	}

	ends := p.Ends()[p.Topic()]
	p.Await("the group's offsets", func() error {
		committed, err := p.Admin.FetchOffsets(t.Context(), p.Config.Identity())
		for n, end := range ends {
			got, _ := committed.Lookup(p.Topic(), int32(n))
			err = cmp.Or(err, rig.Expect(got.At == end, "partition %d is at %d of %d", n, got.At, end))
		}
		return err
	})
	for _, w := range p.Workers {
		w.Stop()
	}
}
