package recount

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/store"
)

const (
	journalPrefix  = "journal/"
	journalVersion = 1
)

// journal lists every correction that was decided. An entry is created if absent, by a recount that has read and
// published all before it, and from then on it is final: if its writer dies, the next recount publishes it.
type journal struct {
	entries []entry
	// stream has the stream's figure for each row that has been replaced, and approved the last that a person approved.
	stream, approved map[Key]Sum
	// copies is how many records were behind each row's last correction.
	copies map[Key]int64
}

type entry struct {
	Version    int       `json:"version"`
	Recount    string    `json:"recount"`
	Time       time.Time `json:"time"`
	Generation int64     `json:"generation"`
	// Approved is the digest of the corrections that needed approval, if there were any.
	Approved    string       `json:"approved,omitempty"`
	Window      int64        `json:"window"`
	Corrections []correction `json:"corrections"`
	Amendments  amendments   `json:"amendments,omitempty"`
	// Added names the files that the recount read and the run did not.
	Added []string `json:"added,omitempty"`
}

type correction struct {
	Key
	Stream  Sum `json:"stream"`
	Before  Sum `json:"before"`
	Recount Sum `json:"recount"`
	// Held says that it needed approval.
	Held bool `json:"held,omitempty"`
	// Copies is how many records were read for the row. It is no part of a digest, which a mere retry must not outdate.
	Copies int64 `json:"copies,omitempty"`
}

func entryKey(index int) string { return fmt.Sprintf("%s%08d.json", journalPrefix, index+1) }

func readJournal(ctx context.Context, s store.Store) (*journal, error) {
	keys, err := s.List(ctx, journalPrefix)
	if err != nil {
		return nil, err
	}
	j := &journal{entries: make([]entry, len(keys)), stream: map[Key]Sum{}, approved: map[Key]Sum{}, copies: map[Key]int64{}}
	for i := range keys {
		data, err := store.Read(ctx, s, entryKey(i))
		if errors.Is(err, store.ErrNotFound) {
			return nil, fault.Errorf(fault.CheckpointMissing, "%s is missing; put it back, or remove what does not belong there", entryKey(i))
		} else if err != nil {
			return nil, err
		}
		if err := json.Unmarshal(data, &j.entries[i]); err != nil || j.entries[i].Version != journalVersion {
			return nil, fault.Errorf(fault.StateIncompatible, "%s is not an entry of format %d; run the release that wrote it, or put it back", entryKey(i), journalVersion)
		}
		for _, c := range j.entries[i].Corrections {
			j.copies[c.Key] = c.Copies
			if j.stream[c.Key] = c.Stream; c.Held {
				j.approved[c.Key] = c.Recount
			}
		}
	}
	return j, nil
}

func (j *journal) amendments() amendments {
	all := amendments{}
	for _, e := range j.entries {
		maps.Copy(all, e.Amendments)
	}
	return all
}

// lacking describes the added files on which corrections in a span rest, and which are not given now.
func (j *journal) lacking(s span, given []string) (gone []string) {
	for _, e := range j.entries {
		if !slices.ContainsFunc(e.Corrections, func(c correction) bool { return s.has(c.Start) }) {
			continue
		}
		for _, name := range e.Added {
			if !slices.Contains(given, name) {
				gone = append(gone, fmt.Sprintf("an earlier recount read a file named %s, which is not among those given", name))
			}
		}
	}
	slices.Sort(gone)
	return slices.Compact(gone)
}

// commit decides an entry, and publishes it.
func (r *recount) commit(ctx context.Context, e entry) (err error) {
	var highest int64
	for _, earlier := range r.journal.entries {
		highest = max(highest, earlier.Generation)
	}
	for _, row := range r.sheet {
		highest = max(highest, row.revision>>32)
	}
	e.Version, e.Time, e.Window = journalVersion, r.Now.UTC(), r.timing.Window
	e.Added = r.reading.Added
	for i, c := range e.Corrections {
		e.Corrections[i].Copies = r.sheet[c.Key].copies
	}
	if e.Generation, err = r.Books.Reserve(ctx, highest); err != nil {
		return err
	}
	data, err := json.Marshal(e)
	if err != nil {
		return err
	}
	key := entryKey(len(r.journal.entries))
	if err := r.Store.Create(ctx, key, append(data, '\n')); errors.Is(err, store.ErrExists) {
		return errors.New("another recount has published meanwhile; run this one again")
	} else if err != nil {
		return fmt.Errorf("write %s: %w", r.URL(key), err)
	}
	r.journal.entries = append(r.journal.entries, e)
	return r.finishLast(ctx)
}

// finishLast makes sure that the sinks have the journal's last entry.
func (r *recount) finishLast(ctx context.Context) error {
	if len(r.journal.entries) == 0 {
		return nil
	}
	e := r.journal.entries[len(r.journal.entries)-1]
	var out engine.Output
	for _, c := range e.Corrections {
		revenue.AddCorrection(&out, r.Pipeline, e.Generation, revenue.Correction{
			Start: c.Start, End: c.Start + e.Window, Dimensions: c.Dimensions, Amount: c.Recount.Amount, Count: c.Recount.Count,
		})
	}
	if err := r.Books.Publish(ctx, e.Generation, out.Rows); err != nil {
		return fmt.Errorf("publish the corrections in %s: %w", r.URL(entryKey(len(r.journal.entries)-1)), err)
	}
	return nil
}
