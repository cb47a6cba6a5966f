// Package delta keeps Delta Lake tables that are partitioned by day in an object store. It implements reader
// version 1 and writer version 2 of the protocol, and refuses a table that needs more.
package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/google/uuid"

	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/store"
)

// DateColumn partitions every table. Its values are like 2026-01-31.
const DateColumn = "date"

// ErrConflict says that another writer committed first. Load the table again and decide anew.
var ErrConflict = errors.New("another writer committed first")

// Table is a table, which the first commit creates.
type Table struct {
	// Name stands for the table in errors.
	Name  string
	Store store.Store
	// Fields are the columns other than DateColumn.
	Fields []columnar.Field
}

// File is a Parquet file of a table.
type File struct {
	// Key is relative to the table.
	Key  string `json:"key"`
	Size int64  `json:"size"`
	// Rows is 0 if the file's writer did not say.
	Rows int64 `json:"rows"`
}

// Directory is where a day's files belong.
func Directory(date string) string { return DateColumn + "=" + date + "/" }

// Snapshot is a table as of one version.
type Snapshot struct {
	table Table
	// version and checkpointed are -1 if there is no commit, or no checkpoint.
	version, checkpointed int64
	protocol              *protocol
	metadata              *metadata
	// files and tombstones are by key.
	files        map[string]*add
	tombstones   map[string]*remove
	transactions map[string]*transaction
}

// Files returns a day's files in the order of their keys.
func (s *Snapshot) Files(date string) []File {
	var files []File
	for _, key := range slices.Sorted(maps.Keys(s.files)) {
		a := s.files[key]
		if day := a.PartitionValues[DateColumn]; day == nil || *day != date {
			continue
		}
		var stats statistics
		if a.Stats != nil {
			_ = json.Unmarshal([]byte(*a.Stats), &stats) // They are optional, so unreadable ones count as none.
		}
		files = append(files, File{Key: key, Size: a.Size, Rows: stats.NumRecords})
	}
	return files
}

// Stamp returns the stamp of the day's last Replace, or 0.
func (s *Snapshot) Stamp(date string) int64 {
	if t := s.transactions[appID(date)]; t != nil {
		return t.Version
	}
	return 0
}

func appID(date string) string { return "tidemark/" + date }

// Replace makes files the whole of a day in one commit, and moves the snapshot on to it. The stamp tells a later
// run what the day was made from.
func (s *Snapshot) Replace(ctx context.Context, date string, files []File, stamp int64, now time.Time) error {
	millis := now.UnixMilli()
	actions := []action{{CommitInfo: &commitInfo{
		Timestamp: millis, Operation: "WRITE", EngineInfo: "tidemark",
		OperationParameters: map[string]string{"mode": "Overwrite", "predicate": fmt.Sprintf("%s = '%s'", DateColumn, date)},
	}}}
	if s.version < 0 {
		actions = append(actions,
			action{Protocol: &protocol{MinReaderVersion: readerVersion, MinWriterVersion: writerVersion}},
			action{Metadata: &metadata{
				ID: uuid.NewString(), Format: fileFormat{Provider: "parquet", Options: map[string]string{}},
				SchemaString: s.table.schema().String(), PartitionColumns: []string{DateColumn},
				Configuration: map[string]string{}, CreatedTime: &millis,
			}})
	}
	actions = append(actions, action{Txn: &transaction{AppID: appID(date), Version: stamp, LastUpdated: &millis}})
	for _, old := range s.Files(date) {
		if !slices.ContainsFunc(files, func(f File) bool { return f.Key == old.Key }) {
			actions = append(actions, action{Remove: &remove{Path: s.files[old.Key].Path, DeletionTimestamp: millis, DataChange: true}})
		}
	}
	for _, file := range files {
		actions = append(actions, action{Add: &add{
			Path: (&url.URL{Path: file.Key}).EscapedPath(), PartitionValues: map[string]*string{DateColumn: &date},
			Size: file.Size, ModificationTime: millis, DataChange: true, Stats: new(fmt.Sprintf(`{"numRecords":%d}`, file.Rows)),
		}})
	}
	return s.commit(ctx, actions)
}

func (s *Snapshot) commit(ctx context.Context, actions []action) error {
	var lines bytes.Buffer
	for _, a := range actions {
		if err := json.NewEncoder(&lines).Encode(a); err != nil {
			return err
		}
	}
	err := s.table.Store.Create(ctx, commitKey(s.version+1), lines.Bytes())
	if errors.Is(err, store.ErrExists) {
		err = ErrConflict
	}
	if err != nil {
		return fmt.Errorf("commit to the table %s: %w", s.table.Name, err)
	}
	s.version++
	return s.apply(actions)
}

func (s *Snapshot) apply(actions []action) error {
	for _, a := range actions {
		switch {
		case a.Protocol != nil:
			s.protocol = a.Protocol
		case a.Metadata != nil:
			s.metadata = a.Metadata
		case a.Txn != nil:
			s.transactions[a.Txn.AppID] = a.Txn
		case a.Add != nil:
			key, err := s.keyOf(a.Add.Path)
			if err != nil {
				return err
			}
			s.files[key] = a.Add
			delete(s.tombstones, key)
		case a.Remove != nil:
			key, err := s.keyOf(a.Remove.Path)
			if err != nil {
				return err
			}
			s.tombstones[key] = a.Remove
			delete(s.files, key)
		}
	}
	return nil
}

// keyOf refuses an absolute path: it may be a second name for a file that Vacuum would take for unreferenced.
func (s *Snapshot) keyOf(path string) (string, error) {
	u, err := url.Parse(path)
	if err != nil || u.IsAbs() || store.CheckKey(u.Path) != nil {
		return "", s.table.refuse("refers to %q, which is not a path below it", path)
	}
	return u.Path, nil
}
