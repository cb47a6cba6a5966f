package generation_test

import (
	"encoding/json"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/test/sim/world"
)

var update = flag.Bool("update", false, "rewrite the golden savepoint")

const goldenSavepoint, goldenPrefix = "testdata/savepoint-v1", "savepoints/golden/"

func writeGoldenSavepoint(t *testing.T) {
	p := newPipeline(t)
	p.buy("a", "12:00:00", 100)
	p.buy("b", "12:00:00", 20)
	p.buy("c", "12:00:00", 3)
	p.run(25 * time.Second)
	p.config.Savepoints = []control.SavepointRequest{{ID: "golden"}}
	p.run(5 * time.Second)
	must(t, os.RemoveAll(goldenSavepoint))
	for _, key := range p.Store.Keys(goldenPrefix) {
		path := filepath.Join(goldenSavepoint, strings.TrimPrefix(key, goldenPrefix))
		must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		must(t, os.WriteFile(path, p.Store.Object(key), 0o600))
	}
}

// restoring returns a pipeline that has only the golden savepoint: the source has dropped the records in it.
func restoring(t *testing.T) *pipeline {
	p := newPipeline(t)
	files := os.DirFS(goldenSavepoint)
	must(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(files, path)
		p.Store.Set(goldenPrefix+path, content)
		return err
	}))
	p.orders.Start, p.orders.End = 3, 3
	p.config.Restore = &control.Restore{Token: "once", URL: world.StoreURL + goldenPrefix}
	return p
}

func TestTheGoldenSavepointRestores(t *testing.T) {
	if *update {
		writeGoldenSavepoint(t)
	}
	p := restoring(t)
	p.buy("a", "12:00:00", 100)
	p.buy("b", "12:00:00", 21)
	p.buy("d", "12:00:00", 4000)
	p.run(150 * time.Second)
	p.buy("e", "12:02:30", 1)
	p.run(15 * time.Second)
	p.wantRow(`"revenue":"4123.00"`, `"event_count":4`, `"FINAL"`)
	want := control.Counters{Records: 7, Counted: 5, Duplicates: 1, Conflicts: 1}
	if totals := p.worker.Status().Totals; totals == nil || totals.Counters != want {
		t.Errorf("the totals are %+v", totals)
	}
}

func TestARestoreRefusesWhatItDoesNotKnow(t *testing.T) {
	type savepoint struct {
		Version int    `json:"version"`
		Shape   string `json:"shape"`
		Tasks   []struct {
			Files json.RawMessage `json:"files,omitempty"`
			State []byte          `json:"state"`
		} `json:"tasks"`
	}
	for text, change := range map[string]func(*savepoint){
		"it has format 2":        func(sp *savepoint) { sp.Version++ },
		"the state has format 2": func(sp *savepoint) { sp.Tasks[0].State[0]++ },
		"and semantics 99":       func(sp *savepoint) { sp.Tasks[2].State[1] = 99 },
		"make the spec match":    func(sp *savepoint) { sp.Shape += "!" },
	} {
		p := restoring(t)
		manifest, err := checkpoint.Decode(p.Store.Object(goldenPrefix + "savepoint"))
		must(t, err)
		var sp savepoint
		must(t, json.Unmarshal(manifest.State, &sp))
		change(&sp)
		manifest.State, err = json.Marshal(sp)
		must(t, err)
		p.Store.Set(goldenPrefix+"savepoint", manifest.Encode())
		p.run(5 * time.Second)
		p.wantStall(fault.StateIncompatible, text)
		if keys := p.Store.Keys("tasks/"); len(keys) > 0 {
			t.Errorf("%s: the refused restore has touched %v", text, keys)
		}
	}
}

func TestARestoreFindsMissingAndDamagedFiles(t *testing.T) {
	for reason, content := range map[fault.Reason][]byte{fault.CheckpointMissing: nil, fault.CheckpointCorrupt: []byte("damaged")} {
		p := restoring(t)
		p.Store.Set(p.Store.Keys(goldenPrefix + "shard-")[0], content)
		p.run(5 * time.Second)
		p.wantStall(reason, "restore another")
	}
}
