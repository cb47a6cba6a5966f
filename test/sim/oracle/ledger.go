package oracle

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
)

// Result is a row of the first output.
type Result interface {
	// Order is greater in the row that replaces another.
	Order() int64
}

// Ledger is what one sink holds.
type Ledger[E any, R Result] struct {
	// Results holds the latest row of each key.
	Results map[string]R
	// diverted holds the key of each record's row in each side output.
	diverted map[diversion[E]]string
}

type diversion[E any] struct {
	output int
	record *Record[E]
}

func newLedger[E any, R Result]() Ledger[E, R] {
	return Ledger[E, R]{Results: map[string]R{}, diverted: map[diversion[E]]string{}}
}

// Diverted counts the rows that some records have in some side outputs.
func (l *Ledger[E, R]) Diverted(records []*Record[E], outputs ...int) (rows int64) {
	for _, r := range records {
		for _, output := range outputs {
			if _, found := l.diverted[diversion[E]{output, r}]; found {
				rows++
			}
		}
	}
	return rows
}

// Took adds the row to the error, if any, of a check of it.
func Took(err error, to int, row sink.Row) error {
	if err != nil {
		return fmt.Errorf("%w; sink %d took %.600s", err, to, row.Value)
	}
	return nil
}

// ObserveSide takes a row of a side output. invalid is the number of that output. The row is decoded into fields,
// and then check says whether the record belongs there.
func (b *Base[E, R]) ObserveSide(to int, row sink.Row, invalid int, fields any, check func(*Record[E]) error) error {
	var at struct {
		Place
		Offset int64
	}
	if err := errors.Join(json.Unmarshal(row.Value, &at), json.Unmarshal(row.Value, fields)); err != nil {
		return err
	}
	i := slices.IndexFunc(b.Records, func(r *Record[E]) bool { return r.Place() == at.Place && r.Offset == at.Offset })
	if i < 0 {
		return errors.New("there is no such record")
	}
	r, l := b.Records[i], &b.Sinks[to]
	if r.Invalid != (row.Output == invalid) || !r.Invalid && r.Event == nil {
		return errors.New("the record does not belong in this output")
	} else if err := check(r); err != nil {
		return err
	}
	// A replay writes side outputs again, under the same key; so does a generation for the sink that was behind.
	key, repeated := l.diverted[diversion[E]{row.Output, r}]
	if repeated && !b.History.Forked && !b.History.MayRepeat() {
		return errors.New("the row has been written twice")
	} else if repeated && key != string(row.Key) && !b.Rekeyed {
		return fmt.Errorf("the row's key has changed from %s", key)
	}
	l.diverted[diversion[E]{row.Output, r}] = string(row.Key)
	return nil
}

// Window is the part of a result that is revised until it is FINAL.
type Window struct {
	Start    time.Time `json:"window_start"`
	End      time.Time `json:"window_end"`
	Revision int64     `json:"revision"`
	State    string    `json:"result_state"`
	// Generation is the one that wrote the row.
	Generation int64 `json:"-"`
}

// Order implements Result.
func (w Window) Order() int64 { return w.Revision }

// Final reports whether the window has closed.
func (w Window) Final() bool { return w.State == "FINAL" }

// Covers reports whether a time lies in the window.
func (w Window) Covers(at int64) bool { return w.Start.UnixMilli() <= at && at < w.End.UnixMilli() }

type revisionOf struct {
	key      string
	revision int64
}

// Revise takes a revision of a result. If the sink has had another, follows says whether this one may come after it.
func (b *Base[E, R]) Revise(to int, key string, row sink.Row, now R, follows func(before, now R) error) error {
	revision := revisionOf{key, now.Order()}
	if content, seen := b.published[revision]; seen && content != string(row.Value) {
		return fmt.Errorf("the revision has changed its content from %s", content)
	}
	b.published[revision] = string(row.Value)
	before, found := b.Sinks[to].Results[key]
	if b.Sinks[to].Results[key] = now; !found {
		return nil
	}
	err := errors.New("the revision has not grown")
	if now.Order() > before.Order() {
		err = follows(before, now)
	}
	if err != nil {
		return fmt.Errorf("%w, after %+v", err, before)
	}
	return nil
}

// AfterFinal says whether a row may come after a FINAL one, given whether it has the same content.
func (b *Base[E, R]) AfterFinal(before, now Window, same bool) error {
	if b.History.MayRepeat() && now.Final() && same && before.Generation != now.Generation {
		return nil
	}
	return errors.New("a FINAL window has changed")
}
