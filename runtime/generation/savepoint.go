package generation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/workload"
)

const (
	savepointVersion = 1
	savepointsPrefix = "savepoints/"
	// savepointKey is written last and deleted first: without it, a savepoint's other objects are only litter.
	savepointKey = "savepoint"
)

// savepoint is a consistent state of every task. It has its own copy of each file and needs nothing from the exchange.
type savepoint struct {
	Version     int    `json:"version"`
	Shape       string `json:"shape"`
	CoveredFrom int64  `json:"coveredFrom"`
	// Tasks are the shards and then the merger.
	Tasks []savedTask `json:"tasks"`
	time  time.Time
}

type savedTask struct {
	Files []statedir.File `json:"files,omitempty"`
	State []byte          `json:"state"`
}

func (sp *savepoint) fileKey(task int, f statedir.File) string {
	return control.TaskName(task, len(sp.Tasks)-1) + "/" + f.Name
}

func (sp *savepoint) bytes() (total int64) {
	for _, task := range sp.Tasks {
		total += (&checkpoint.Manifest{Files: task.Files, State: task.State}).Bytes()
	}
	return total
}

func readSavepoint(ctx context.Context, s store.Store) (*savepoint, error) {
	data, err := store.Read(ctx, s, savepointKey)
	if err != nil {
		return nil, err
	}
	manifest, err := checkpoint.Decode(data)
	if err != nil {
		return nil, err
	}
	sp := &savepoint{time: manifest.Time}
	if err = json.Unmarshal(manifest.State, sp); err == nil && sp.Version != savepointVersion {
		err = fault.Errorf(fault.StateIncompatible, "it has format %d, but this release knows %d: run the release that wrote it", sp.Version, savepointVersion)
	}
	return sp, err
}

// Savepoint makes sure that the savepoint with an ID exists, and returns its address and size.
func (s *Site) Savepoint(ctx context.Context, g *Generation, id string) (url string, size int64, err error) {
	prefix := savepointsPrefix + id + "/"
	sp, err := readSavepoint(ctx, store.Sub(s.Store, prefix))
	if errors.Is(err, store.ErrNotFound) {
		sp, err = s.takeSavepoint(ctx, g, prefix)
	}
	if err == nil {
		err = sp.sweep(ctx, store.Sub(s.Store, prefix))
	}
	if err != nil {
		return "", 0, err
	}
	return s.URL(prefix), sp.bytes(), nil
}

func (s *Site) takeSavepoint(ctx context.Context, g *Generation, prefix string) (*savepoint, error) {
	rules, err := workload.For(&g.Config)
	if err != nil {
		return nil, err
	}
	place := store.Sub(s.Store, prefix)
	present, err := place.List(ctx, "")
	if err != nil {
		return nil, err
	}
	sp := &savepoint{Version: savepointVersion, Shape: rules.Shape(), CoveredFrom: g.CoveredFrom, Tasks: make([]savedTask, g.Shards+1)}
	copied := make([][]string, g.Shards+1)
	take := func(ctx context.Context, task int, head checkpoint.Manifest, state engine.State) (engine.State, error) {
		for _, f := range head.Files {
			key := sp.fileKey(task, f)
			if slices.Contains(present, key) || slices.Contains(copied[task], key) {
				continue
			}
			if err := s.Store.Copy(ctx, "tasks/"+key, prefix+key); errors.Is(err, store.ErrNotFound) {
				return state, errSuperseded
			} else if err != nil {
				return state, err
			}
			copied[task] = append(copied[task], key)
		}
		sp.Tasks[task] = savedTask{Files: head.Files, State: head.State}
		return state, nil
	}
	// Most bytes are in old files that rarely change. Copying them first keeps the cut itself short.
	if err := s.takeShards(ctx, g.Generation, make([]int64, g.Shards), slices.Repeat([]int64{-1}, g.Shards), take); err != nil {
		return nil, err
	}
	head, merger, err := s.Checkpoint(ctx, g.Shards, g.Shards)
	if err == nil && merger.Generation != g.Generation {
		err = fault.ErrFenced
	}
	if err == nil {
		_, err = take(ctx, g.Shards, head, merger)
	}
	if err == nil {
		merger, err = s.cut(ctx, merger, span{}, take)
	}
	if err != nil {
		return nil, err
	}
	sp.Tasks[g.Shards].State = merger.Encode()
	return sp, sp.seal(ctx, place, s.Sched.Now())
}

// seal completes a savepoint.
func (sp *savepoint) seal(ctx context.Context, place store.Store, now time.Time) error {
	state, err := json.Marshal(sp)
	if err != nil {
		return err
	}
	return place.Create(ctx, savepointKey, (&checkpoint.Manifest{Time: now.UTC(), State: state}).Encode())
}

// sweep deletes the files that a complete savepoint turned out not to need.
func (sp *savepoint) sweep(ctx context.Context, place store.Store) error {
	needed := map[string]bool{savepointKey: true}
	for i, task := range sp.Tasks {
		for _, f := range task.Files {
			needed[sp.fileKey(i, f)] = true
		}
	}
	keys, err := place.List(ctx, "")
	for _, key := range keys {
		if err == nil && !needed[key] {
			err = place.Delete(ctx, key)
		}
	}
	return err
}

// DeleteSavepoint removes a savepoint, complete or not.
func (s *Site) DeleteSavepoint(ctx context.Context, id string) error {
	place := store.Sub(s.Store, savepointsPrefix+id+"/")
	if err := place.Delete(ctx, savepointKey); err != nil {
		return err
	}
	return store.DeleteAll(ctx, place, "")
}

// opened is a savepoint that a restore reads from.
type opened struct {
	*savepoint
	place      store.Store
	closeStore func()
}

func (o *opened) close() {
	if o != nil {
		o.closeStore()
	}
}

// open finds the savepoint at an address or, if that is a pipeline's state, the newest one there.
func (s *Site) open(ctx context.Context, url string) (*opened, error) {
	root, closeStore, err := s.OpenStore(ctx, url)
	if err != nil {
		return nil, control.Blame(control.Checkpoints, err)
	}
	o := &opened{place: root, closeStore: closeStore}
	if o.savepoint, err = readSavepoint(ctx, root); errors.Is(err, store.ErrNotFound) {
		err = o.findNewest(ctx, store.Sub(root, savepointsPrefix))
	}
	if err == nil {
		err = o.checkStates()
	}
	if err == nil {
		err = o.checkFiles(ctx)
	}
	if err != nil {
		closeStore()
		return nil, control.Blame(control.Checkpoints, fmt.Errorf("the savepoint to restore, at %s: %w", url, err))
	}
	return o, nil
}

func (o *opened) findNewest(ctx context.Context, all store.Store) error {
	keys, err := all.List(ctx, "")
	if err != nil {
		return err
	}
	for _, key := range keys {
		if path.Base(key) != savepointKey {
			continue
		}
		place := store.Sub(all, strings.TrimSuffix(key, savepointKey))
		sp, err := readSavepoint(ctx, place)
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
		if o.savepoint == nil || sp.time.After(o.time) {
			o.savepoint, o.place = sp, place
		}
	}
	if o.savepoint == nil {
		return fault.Errorf(fault.CheckpointMissing, "there is none; check the address")
	}
	return nil
}

// checkStates finds state that this release cannot read before a restore has stopped the running generation.
func (o *opened) checkStates() error {
	for _, task := range o.Tasks {
		if _, err := engine.DecodeState(task.State); err != nil {
			return err
		}
	}
	return nil
}

// checkFiles finds a missing file before a restore has replaced any state.
func (o *opened) checkFiles(ctx context.Context) error {
	keys, err := o.place.List(ctx, "")
	for i, task := range o.Tasks {
		for _, f := range task.Files {
			if _, found := slices.BinarySearch(keys, o.fileKey(i, f)); err == nil && !found {
				return fault.Errorf(fault.CheckpointMissing, "its file %s is gone; restore another", o.fileKey(i, f))
			}
		}
	}
	return err
}

// copyOut copies a task's nth file to another store, and checks it on the way.
func (o *opened) copyOut(ctx context.Context, task, n int, to store.Store, key string) error {
	f := o.Tasks[task].Files[n]
	object, err := o.place.Get(ctx, o.fileKey(task, f))
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	content := statedir.Verify(f, object)
	if err = to.Put(ctx, key, content); content.Damaged() {
		return fault.Errorf(fault.CheckpointCorrupt, "the savepoint's file %s does not match its checksum; restore another", o.fileKey(task, f))
	}
	return err
}
