package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/test/sim/world"
)

// inspector checks what holds for every workload: the store, the exchange and the workers' status.
type inspector struct {
	// heads holds the newest manifest of each task's chain, by its prefix.
	heads map[string]head
	// healedAt holds the exchange's bounds when the last fault was over.
	healedAt []exchange.Bounds
	// wrecked lists the objects that the run itself has damaged or deleted.
	wrecked []string
}

type head struct {
	key   string
	files []statedir.File
	epoch int64
	// claimed lists the manifests that claims have replaced, which only the next checkpoint deletes.
	claimed []string
}

func savepointPrefix(id string) string { return "savepoints/" + id + "/" }

// inspectStore fails the run as soon as a checkpoint or a savepoint lacks a file.
func (r *run) inspectStore(key string) {
	prefix, name := path.Split(key)
	if rest, ok := strings.CutPrefix(key, "savepoints/"); ok {
		if id, _, _ := strings.Cut(rest, "/"); slices.Contains(r.complete, id) {
			r.Fail(r.checkSavepoint(id))
		}
	}
	if !strings.HasPrefix(prefix, "tasks/") || slices.Contains(r.wrecked, key) {
		return
	}
	if r.heads == nil {
		r.heads = map[string]head{}
	}
	if content := r.Store.Object(key); content != nil && strings.HasPrefix(name, "manifest-") && key >= r.heads[prefix].key {
		manifest, err := checkpoint.Decode(content)
		r.Fail(err)
		before, now := r.heads[prefix], head{key: key, files: manifest.Files, epoch: manifest.Epoch}
		if now.epoch != before.epoch || key == before.key {
			now.claimed = append(before.claimed, before.key)
		}
		r.heads[prefix] = now
	}
	newest := r.heads[prefix]
	if newest.key == key && r.Store.Object(key) == nil {
		r.Fail(fmt.Errorf("the newest checkpoint, %s, has been deleted", key))
	}
	for _, f := range newest.files {
		if r.Store.Object(prefix+f.Name) == nil && !slices.Contains(r.wrecked, prefix+f.Name) {
			r.Fail(fmt.Errorf("%s needs %s, which is not in the store", newest.key, f.Name))
		}
	}
}

// savepointFiles returns the files that a savepoint names, by their keys.
func (r *run) savepointFiles(id string) (map[string]statedir.File, error) {
	var content struct {
		Tasks []struct{ Files []statedir.File }
	}
	manifest, err := checkpoint.Decode(r.Store.Object(savepointPrefix(id) + "savepoint"))
	if err == nil {
		err = json.Unmarshal(manifest.State, &content)
	}
	files := map[string]statedir.File{}
	for i, task := range content.Tasks {
		for _, f := range task.Files {
			files[savepointPrefix(id)+control.TaskName(i, len(content.Tasks)-1)+"/"+f.Name] = f
		}
	}
	return files, err
}

func (r *run) checkSavepoint(id string) error {
	files, err := r.savepointFiles(id)
	for key, f := range files {
		if _, damage := io.Copy(io.Discard, statedir.Verify(f, bytes.NewReader(r.Store.Object(key)))); damage != nil {
			err = errors.New("a file is missing or has changed")
		}
	}
	if err != nil {
		return fmt.Errorf("%s is damaged: %w", id, err)
	}
	return nil
}

// inspectExchange fails the run if readers go past the cap by more than one fetch each.
func (r *run) inspectExchange() {
	if !r.faults.has(flood) {
		return
	}
	held := 0
	for shard := range int(r.spec.Shards) {
		held += r.Exchange.Bytes(shard)
	}
	if limit := int(r.spec.Exchange.MaxMiB)<<20 + len(r.pods)*(world.FetchOffsets+1)*BulkyBytes; held > limit {
		r.Fail(fmt.Errorf("readers have filled the exchange with %d bytes, more than %d", held, limit))
	}
}

// warranted reports whether the run has given cause for a problem. One that stalls tells the user to give up data.
func (r *run) warranted(activity string, reason fault.Reason) bool {
	switch reason {
	case fault.SourceDataLoss:
		return r.faults.has(sourceLoss)
	case fault.StateInUse:
		return r.uid > 0
	case fault.ExchangeDataLoss:
		return r.history.Amnesia || strings.HasSuffix(activity, " gap") // A gap's message says to wait and see.
	case fault.CheckpointMissing, fault.CheckpointCorrupt:
		return len(r.wrecked) > 0
	}
	return strings.HasSuffix(string(reason), "Unavailable")
}

func (r *run) noteExchange() { r.healedAt = r.Exchange.Bounds() }

// settled says what is still amiss in a pipeline that should have come to rest.
func (r *run) settled() error {
	var totals *control.Totals
	for _, p := range r.pods {
		status := p.worker.Status()
		if p.Dead() || !status.Ready || status.Serial != r.config.Serial || len(status.Problems) > 0 {
			return fmt.Errorf("%s is not ready, or has problems", p.Name)
		}
		for _, partition := range status.Partitions {
			if partition.Lag > 0 {
				return fmt.Errorf("the reader lags: %+v", partition)
			}
		}
		if p.slot != r.owners[r.spec.Shards] {
			continue
		}
		totals = status.Totals
		for _, request := range r.requests {
			if !slices.ContainsFunc(status.Savepoints, func(s control.SavepointStatus) bool {
				return s.ID == request.ID && s.Done && s.Deleted == request.Delete
			}) {
				return fmt.Errorf("%+v has not been answered: %+v", request, status.Savepoints)
			}
		}
	}
	if totals == nil {
		return errors.New("the leader reports no totals")
	}
	for task, bounds := range r.Exchange.Bounds() {
		if task < len(r.healedAt) && bounds.Start < r.healedAt[task].End && task <= int(r.spec.Shards) {
			return fmt.Errorf("partition %d of the exchange is not trimmed: it holds %+v", task, bounds)
		}
	}
	if err := r.workload.Audit(totals.Counters); err != nil {
		return err
	}
	return r.checkOrphans()
}

// checkOrphans looks for objects that nothing names.
func (r *run) checkOrphans() error {
	// A write that is still under way when its chain or savepoint is cleaned up for the last time stays behind.
	stragglers := r.faults.has(zombies | staleConfigs | lateWrites | slowCalls | recreations)
	needed := map[string]bool{}
	for prefix, newest := range r.heads {
		needed[newest.key] = true
		// A task that finds its disk damaged after the last record starts again, and has nothing more to save.
		for _, key := range newest.claimed {
			needed[key] = r.faults.has(damagedDisks) || needed[key]
		}
		for _, f := range newest.files {
			needed[prefix+f.Name] = true
		}
	}
	records := r.Store.Keys("generation/")
	needed[records[len(records)-1]] = true
	for _, request := range r.requests {
		if request.Delete {
			continue
		}
		files, err := r.savepointFiles(request.ID)
		if err != nil {
			return err
		}
		needed[savepointPrefix(request.ID)+"savepoint"] = true
		for key := range files {
			needed[key] = true
		}
	}
	for _, key := range r.Store.Keys("") {
		running := slices.ContainsFunc(r.taskPrefixes(), func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		if !needed[key] && !strings.HasPrefix(key, world.ProbePrefix) && (running || !stragglers) {
			return fmt.Errorf("%s is an orphan", key)
		}
	}
	return nil
}

func (r *run) taskPrefixes() (prefixes []string) {
	for task := range r.owners {
		prefixes = append(prefixes, "tasks/"+control.TaskName(task, int(r.spec.Shards))+"/")
	}
	return prefixes
}

// problems describes the workers, to explain a pipeline that does not settle.
func (r *run) problems() (err error) {
	for _, p := range r.pods {
		status, _ := json.Marshal(p.worker.Status()) // The type holds nothing that JSON cannot.
		err = errors.Join(err, fmt.Errorf("%s: %s", p.Name, status))
	}
	return err
}
