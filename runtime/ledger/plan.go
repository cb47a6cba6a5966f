package ledger

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/delta"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/store"
)

// A day's unfinished work is in _work/DATE/survey-TIME/ and _work/DATE/RUN/, where both are Unix microseconds.
const (
	workRoot  = "_work/"
	surveyDir = "survey-"
	planName  = "plan.json"
)

const (
	// unitsPerStage makes the units in flight a few percent of a run, which is all that a kill can cost.
	unitsPerStage = 64
	// broadcastRatio is how many times larger the other side must be.
	broadcastRatio = 8
)

// sizes are in bytes.
type sizes struct {
	Block   int64 `json:"block"`
	MinUnit int64 `json:"minUnit"`
	MaxUnit int64 `json:"maxUnit"`
	// MaxBroadcast is the largest input that every process may hold in memory.
	MaxBroadcast int64 `json:"maxBroadcast"`
}

func (s sizes) orDefault() sizes {
	return cmp.Or(s, sizes{Block: 256 << 10, MinUnit: 512 << 10, MaxUnit: 32 << 20, MaxBroadcast: 8 << 20})
}

// unit is the size of each unit of a stage that has total bytes to get through.
func (s sizes) unit(total int64) int64 { return min(max(total/unitsPerStage, s.MinUnit), s.MaxUnit) }

// plan is what all processes of a run go by.
type plan struct {
	Fingerprint string `json:"fingerprint"`
	Sizes       sizes  `json:"sizes"`
	// Files are by side.
	Files  [2][]file `json:"files"`
	Splits []split   `json:"splits"`
	// Broadcast is the small side, if there is one.
	Broadcast *match.Side `json:"broadcast,omitempty"`
	// Formats is the fingerprint of the settings by which the rows are read.
	Formats string `json:"formats"`
}

// split is a unit of the scan: some consecutive blocks of one side.
type split struct {
	Side   match.Side `json:"side"`
	Pieces []piece    `json:"pieces"`
}

// piece is the blocks [From, To) of a file, which follow each other in one object.
type piece struct {
	File int `json:"file"`
	From int `json:"from"`
	To   int `json:"to"`
}

// probes reports whether a side is the large one of a broadcast.
func (p *plan) probes(side match.Side) bool { return p.Broadcast != nil && *p.Broadcast != side }

// Run is a planned job.
type Run struct {
	// ID is the time of planning in Unix microseconds, and higher than that of any earlier run of the day.
	ID   int64
	job  *Job
	plan plan
}

func (j *Job) dayDir() string { return workRoot + j.Date + "/" }

func (r *Run) dir() string { return fmt.Sprintf("%s%d/", r.job.dayDir(), r.ID) }

// timeOfWork returns the time in a key below workRoot.
func timeOfWork(key string) (micros int64, ok bool) {
	parts := strings.Split(key, "/")
	if len(parts) < 4 {
		return 0, false
	}
	micros, err := strconv.ParseInt(strings.TrimPrefix(parts[2], surveyDir), 10, 64)
	return micros, err == nil
}

func fingerprint(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(append(values, formatVersion)) // They are plain data.
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func (j *Job) formats() string {
	return fingerprint(j.Inputs[match.Left].Format, j.Inputs[match.Right].Format)
}

// Plan looks at the inputs. It returns the run to start or to resume, or else the report of the run that has
// already put these inputs into the tables.
func (j *Job) Plan(ctx context.Context) (*Run, *Report, error) {
	// A table that cannot be written to is better found now than after the work.
	snapshots, err := j.loadTables(ctx)
	if err != nil {
		return nil, nil, err
	}
	surveyed, err := j.survey(ctx)
	if err != nil {
		return nil, nil, err
	}
	p, err := j.newPlan(surveyed)
	if err != nil {
		return nil, nil, err
	}
	report, err := j.lastReport(ctx)
	if err != nil {
		return nil, nil, err
	}
	if report != nil && report.Fingerprint == p.Fingerprint && holds(snapshots, report) {
		report.Unchanged = true
		return nil, report, j.cleanUp(ctx, snapshots, report.Run)
	}
	run, err := j.resumeOrStart(ctx, p, snapshots)
	return run, nil, err
}

func (j *Job) loadTables(ctx context.Context) ([]*delta.Snapshot, error) {
	var snapshots []*delta.Snapshot
	for _, t := range tables {
		snapshot, err := j.table(t).Load(ctx)
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots, nil
}

// holds reports whether the tables have the day as the report describes it. Only gold is for people to edit.
func holds(snapshots []*delta.Snapshot, report *Report) bool {
	rows := rowsOf(&report.Totals)
	for i, t := range tables {
		if snapshots[i].Stamp(report.Date) != report.Run || t != gold && rowsIn(snapshots[i].Files(report.Date)) != rows[t] {
			return false
		}
	}
	return true
}

func (j *Job) resumeOrStart(ctx context.Context, p plan, snapshots []*delta.Snapshot) (*Run, error) {
	if err := store.Probe(ctx, j.Output); err != nil {
		return nil, err
	}
	keys, err := j.Output.List(ctx, j.dayDir())
	if err != nil {
		return nil, err
	}
	var planned, stamped int64
	for _, key := range keys {
		if id, ok := timeOfWork(key); ok && strings.HasSuffix(key, planName) {
			planned = max(planned, id)
		}
	}
	for _, snapshot := range snapshots {
		stamped = max(stamped, snapshot.Stamp(j.Date))
	}
	if planned >= stamped && j.Now().Sub(time.UnixMicro(planned)) < resumableFor {
		// A plan that cannot be used gives way to a new one.
		run, err := j.Resume(ctx, planned)
		if err == nil && run.plan.Fingerprint == p.Fingerprint {
			return run, nil
		} else if err != nil && fault.ReasonOf(err) == "" {
			return nil, err
		}
	}
	id := max(j.Now().UnixMicro(), planned+1, stamped+1)
	if err := save(ctx, j.Output, (&Run{ID: id, job: j}).dir()+planName, p); err != nil {
		return nil, err
	}
	return j.Resume(ctx, id)
}

// Resume returns the run with the ID that Plan gave it.
func (j *Job) Resume(ctx context.Context, id int64) (run *Run, err error) {
	run = &Run{ID: id, job: j}
	run.plan, err = load[plan](ctx, j.Output, run.dir()+planName)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, fault.Errorf(Superseded, "the run %d of %s is over, or another has taken its place; run the day again", id, j.Date)
	case err == nil && run.plan.Formats != j.formats():
		return nil, fault.Errorf(InputChanged, "the fields of the ledgers were edited while %s was running; run the day again", j.Date)
	}
	return run, err
}

func (j *Job) newPlan(surveyed [2][]file) (plan, error) {
	p := plan{Sizes: j.sizes.orDefault(), Files: surveyed, Formats: j.formats()}
	var total [2]int64
	// The fingerprint is of what the files hold, and not of where their copies are.
	var contents [2][]file
	for _, side := range match.Sides {
		for _, f := range surveyed[side] {
			f.Blocks = slices.Clone(f.Blocks)
			for i := range f.Blocks {
				f.Blocks[i].Copy = ""
				total[side] += f.Blocks[i].Size
			}
			contents[side] = append(contents[side], f)
		}
		if total[side] == 0 {
			return p, j.missing(side, "has no rows")
		}
	}
	p.Fingerprint = fingerprint(p.Formats, contents)
	for _, side := range match.Sides {
		if total[side] <= p.Sizes.MaxBroadcast && total[side]*broadcastRatio <= total[side.Other()] {
			p.Broadcast = &side
		}
		p.Splits = append(p.Splits, cutSplits(side, surveyed[side], p.Sizes.unit(total[match.Left]+total[match.Right]))...)
	}
	return p, nil
}

func cutSplits(side match.Side, files []file, target int64) []split {
	var splits []split
	held := target
	for f, file := range files {
		for i, b := range file.Blocks {
			if held >= target {
				splits, held = append(splits, split{Side: side}), 0
			}
			s := &splits[len(splits)-1]
			if held == 0 || i == 0 || !file.Blocks[i-1].adjoins(b) {
				s.Pieces = append(s.Pieces, piece{File: f, From: i})
			}
			s.Pieces[len(s.Pieces)-1].To = i + 1
			held += b.Size
		}
	}
	return splits
}

func (b block) adjoins(next block) bool { return b.Copy == next.Copy && b.Offset+b.Size == next.Offset }
