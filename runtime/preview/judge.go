package preview

import (
	"bytes"
	"encoding/json"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/sample"
	"tidemark.dev/tidemark/runtime/statedir"
)

// Verdict is what became of a record.
type Verdict string

// The verdicts. A Late record is counted too, as a correction.
const (
	Counted   Verdict = "counted"
	Late      Verdict = "late"
	TooLate   Verdict = "too late"
	Duplicate Verdict = "duplicate"
	Conflict  Verdict = "conflict"
	Invalid   Verdict = "invalid"
	Filtered  Verdict = "filtered"
)

const tableBytes = 16 << 20

// judge gives a shard and the merger one record at a time, and reads its verdict off the totals.
type judge struct {
	shard  engine.ShardLogic
	merger engine.MergerLogic
	totals control.Totals
	out    engine.Output
	// results are the rows of the first output so far.
	results []json.RawMessage
}

func newJudge(job sample.Job) (*judge, error) {
	origin := engine.Origin{Pipeline: job.Config.Name, Generation: 1, Shards: 1, Topics: []string{"sample"}, ClosedThrough: engine.None, CoveredFrom: engine.None}
	dir, err := statedir.New(vfs.NewMem(), "state", 1)
	if err != nil {
		return nil, err
	}
	j, disk := new(judge), engine.Disk{Dir: dir, MemoryBytes: tableBytes}
	if j.shard, err = job.Workload.OpenShard(origin, nil, disk); err != nil {
		return nil, err
	}
	j.merger, err = job.Workload.OpenMerger(origin, nil, disk)
	return j, err
}

func (j *judge) judge(payload []byte, watermark int64) (Verdict, error) {
	j.shard.Advance(watermark)
	if err := j.shard.Apply([]engine.Record{{Offset: j.totals.Counters.Records, Payload: payload}}); err != nil {
		return "", err
	}
	before := j.totals
	err := j.drain()
	switch was, is := before.Counters, j.totals.Counters; {
	case is.Invalid > was.Invalid:
		return Invalid, err
	case is.Filtered > was.Filtered:
		return Filtered, err
	case is.Duplicates > was.Duplicates:
		return Duplicate, err
	case is.Conflicts > was.Conflicts:
		return Conflict, err
	case is.TooLate > was.TooLate:
		return TooLate, err
	case j.totals.Verdicts.Late.Count > before.Verdicts.Late.Count:
		return Late, err
	}
	return Counted, err
}

func (j *judge) drain() error {
	var records []engine.Record
	j.shard.Drain(func(payload []byte) { records = append(records, engine.Record{Payload: bytes.Clone(payload)}) })
	err := j.merger.Apply(records, &j.out)
	j.collect()
	j.totals = j.merger.Totals()
	return err
}

func (j *judge) collect() {
	for _, row := range j.out.Rows {
		if row.Output == 0 {
			j.results = append(j.results, bytes.Clone(row.Value))
		}
	}
	j.out.Reset()
}

// finish ends every window.
func (j *judge) finish() error {
	j.shard.Advance(engine.End)
	if err := j.drain(); err != nil {
		return err
	}
	defer j.collect()
	return j.merger.Advance(engine.Progress{Watermark: engine.End}, &j.out)
}

func (j *judge) close() {
	for _, table := range append(j.shard.Tables(), j.merger.Tables()...) {
		table.Close()
	}
}
