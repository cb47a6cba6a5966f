package rig

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/control"
)

// Status merges the statuses of the workers that are neither down, frozen nor cut off. It fails until
// each of them has acted on the latest configuration.
func (p *Pipeline) Status() (control.Status, error) {
	all := control.Status{Serial: p.Config.Serial, Ready: true}
	for _, w := range p.Workers {
		if !w.started || w.frozen || w.CutOff {
			continue
		}
		s, err := w.Status()
		if err = cmp.Or(err, Expect(s.Serial == all.Serial, "it is at serial %d, not %d", s.Serial, all.Serial)); err != nil {
			return control.Status{}, fmt.Errorf("%s: %w", w.Name, err)
		}
		all.Ready, all.Generation = all.Ready && s.Ready, max(all.Generation, s.Generation)
		all.Restored, all.Totals = cmp.Or(s.Restored, all.Restored), cmp.Or(s.Totals, all.Totals)
		all.Tasks, all.Partitions = append(all.Tasks, s.Tasks...), append(all.Partitions, s.Partitions...)
		all.Problems, all.Savepoints = append(all.Problems, s.Problems...), append(all.Savepoints, s.Savepoints...)
	}
	return all, nil
}

// AwaitStatus waits for a status that satisfies ok, and returns it.
func (p *Pipeline) AwaitStatus(what string, ok func(control.Status) bool) (status control.Status) {
	p.t.Helper()
	p.Await(what, func() (err error) {
		if status, err = p.Status(); err != nil {
			return err
		}
		return Expect(ok(status), "the status is %s", describe(status))
	})
	return status
}

// AwaitReady waits until every task runs and no worker has a problem.
func (p *Pipeline) AwaitReady() control.Status {
	p.t.Helper()
	return p.AwaitStatus("the workers to be ready", func(s control.Status) bool { return s.Ready && len(s.Problems) == 0 && s.Totals != nil })
}

// AwaitRecords waits until the merger has accounted for at least so many records.
func (p *Pipeline) AwaitRecords(n int) control.Status {
	p.t.Helper()
	return p.AwaitStatus(fmt.Sprintf("%d records to be accounted for", n), func(s control.Status) bool {
		return s.Totals != nil && s.Totals.Counters.Records >= int64(n)
	})
}

// AwaitProblem waits for a problem with the given reason, whose message holds all the given phrases.
func (p *Pipeline) AwaitProblem(reason string, phrases ...string) (problem control.Problem) {
	p.t.Helper()
	p.AwaitStatus(fmt.Sprintf("the problem %s %q", reason, phrases), func(s control.Status) bool {
		for _, problem = range s.Problems {
			if problem.Reason == reason && !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(problem.Message, phrase) }) {
				return true
			}
		}
		return false
	})
	p.t.Logf("%s: %s", problem.Reason, problem.Message)
	return problem
}
