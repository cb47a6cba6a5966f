package worker

import (
	"context"
	"reflect"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/generation"
)

// eagerStarts is how many failed starts in a row are retried at once. Each may use up a generation, of which
// there are two million before revisions pass 2^53.
const eagerStarts = 200

// leadership is what the leader's activity was started for. The activity goes on for as long as that stays the same.
type leadership struct {
	// wanted is set while a generation is to be started, and running otherwise.
	wanted  *control.Config
	running int64
	purge   bool
}

func (w *Worker) lead(config *control.Config, leads, current bool) {
	want := leadership{purge: config.Purge}
	if current {
		want.running = w.record.Running.Generation
	} else if !config.Purge {
		// A change of assignment is no reason to begin a long restore again.
		wanted := config.Spec()
		wanted.UID, wanted.Restore = config.UID, config.Restore
		want.wanted = &wanted
	}
	if !leads || !reflect.DeepEqual(want, w.leading) {
		w.stopLeading()
	}
	if !leads || w.leader != nil && !w.leader.job.Done() {
		return
	}
	site, running := w.site, w.record.Running
	w.leading = want
	w.leader = w.keep(context.Background(), "leader", func(ctx context.Context, a *attempt) (err error) {
		switch {
		case want.purge:
			if err = site.Purge(ctx, config.UID); err == nil {
				w.board.post(func() { w.board.posted.Purged = true })
				w.Sched.Wait(ctx, nil, time.Hour)
			}
		case current:
			w.keepSavepoints(ctx, site, running)
		default:
			if a.failures > eagerStarts {
				w.Sched.Wait(ctx, nil, time.Minute)
			}
			if latest := w.config.Load(); reflect.DeepEqual(latest.Spec(), config.Spec()) && reflect.DeepEqual(latest.Restore, config.Restore) {
				config = latest // for its serial
			}
			if err = site.Ensure(ctx, config, a.owner()); err == nil {
				w.rereadRecord()
				w.Sched.Wait(ctx, nil, recordPollWaiting)
			}
		}
		return err
	})
}

func (w *Worker) stopLeading() {
	stop(w.Sched, 0, w.leader)
	w.leader = nil
	w.board.post(func() { w.board.posted.Savepoints, w.board.posted.Purged = nil, false })
}

// keepSavepoints answers the configuration's savepoint requests until ctx ends.
func (w *Worker) keepSavepoints(ctx context.Context, site *generation.Site, g *generation.Generation) {
	var answers []control.SavepointStatus
	for tidy := false; ctx.Err() == nil; {
		tidy = tidy || site.Tidy(ctx) == nil // Other activities report a store that fails.
		requests := w.config.Load().Savepoints
		answers = slices.DeleteFunc(answers, func(a control.SavepointStatus) bool {
			return !slices.Contains(requests, control.SavepointRequest{ID: a.ID, Delete: a.Deleted})
		})
		for _, request := range requests {
			i := slices.IndexFunc(answers, func(a control.SavepointStatus) bool { return a.ID == request.ID })
			if i < 0 {
				i, answers = len(answers), append(answers, control.SavepointStatus{})
			} else if answers[i].Done {
				continue
			}
			answer := control.SavepointStatus{ID: request.ID, Deleted: request.Delete}
			var err error
			if request.Delete {
				err = site.DeleteSavepoint(ctx, request.ID)
			} else {
				answer.URL, answer.Bytes, err = site.Savepoint(ctx, g, request.ID)
			}
			if answer.Done = err == nil; err != nil {
				answer.Error = err.Error()
			}
			answers[i] = answer
			w.board.post(func() { w.board.posted.Savepoints = slices.Clone(answers) })
		}
		w.board.post(func() { w.board.posted.Savepoints = slices.Clone(answers) })
		w.Sched.Wait(ctx, nil, 500*time.Millisecond)
	}
}
