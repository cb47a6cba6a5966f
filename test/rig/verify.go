package rig

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/workload"
)

// Output reads the results and the side outputs of a sink. A restore writes the side outputs of the records
// that it reads again a second time, so after one, and only then, identical rows of those count once.
func (p *Pipeline) Output(sink v1alpha1.Sink) (out workload.Output, err error) {
	p.t.Helper()
	for _, name := range []string{"results", "too-late", "conflicts", "invalid"} {
		rows, err := p.Rows(sink, name)
		if p.Config.Restore != nil && name != "results" {
			slices.SortFunc(rows, bytes.Compare)
			rows = slices.CompactFunc(rows, bytes.Equal)
		}
		for _, row := range rows {
			err = cmp.Or(err, out.Add(name, row))
		}
		if err != nil {
			return out, err
		}
	}
	return out, nil
}

// Finish closes the input and holds the pipeline to the truth. The counters add up. Every sink is exact to
// the cent, has each revision and each row of a side output once, and ends at the same revisions as the others.
func (f *Feed) Finish() (report workload.Report) {
	p := f.pipeline
	p.t.Helper()
	f.Close()
	var first map[string]int64
	for i, sink := range p.Spec().Sinks {
		p.Await(fmt.Sprintf("sink %d to be exact", i), func() error {
			out, err := p.Output(sink)
			if err != nil {
				return err
			}
			if report, err = f.Truth.CheckAt(out, f.Now().Add(2*workload.AllowedLateness)); err != nil {
				return err
			}
			revisions, err := f.finalRevisions(out)
			if i == 0 {
				first = revisions
			}
			return cmp.Or(err, Expect(maps.Equal(revisions, first), "its FINAL revisions differ from those of sink 0"))
		})
	}
	got, want := p.AwaitReady().Totals.Counters, f.Truth
	if got.Records != int64(want.Records) || got.Counted+got.TooLate != int64(want.Unique) ||
		got.Duplicates != int64(want.Duplicates) || got.Conflicts != int64(want.Conflicts) || got.Invalid != int64(want.Invalid) {
		p.t.Fatalf("the counters are %+v; want %d records, %d counted or too late, %d duplicates, %d conflicts and %d invalid",
			got, want.Records, want.Unique, want.Duplicates, want.Conflicts, want.Invalid)
	}
	p.t.Log(report)
	return report
}

// finalRevisions checks that each window's revisions only grow and that each ID has contributed once.
func (f *Feed) finalRevisions(out workload.Output) (map[string]int64, error) {
	latest, final := map[string]workload.Result{}, map[string]int64{}
	for _, r := range out.Results {
		key := workload.Key(r.WindowStart, r.Dimensions["country"])
		if before := latest[key]; r.Revision <= before.Revision {
			return nil, fmt.Errorf("%s: revision %d follows revision %d", key, r.Revision, before.Revision)
		} else if before.State == "FINAL" {
			return nil, fmt.Errorf("%s: revision %d follows FINAL", key, r.Revision)
		}
		if latest[key] = r; r.State == "FINAL" {
			final[key] = r.Revision
		}
	}
	events := int64(len(out.TooLate))
	for _, r := range latest {
		events += r.EventCount
	}
	return final, Expect(events == int64(f.Truth.Unique), "%d events are counted or too late, want %d", events, f.Truth.Unique)
}
