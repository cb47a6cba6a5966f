package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/parquet-go/parquet-go"

	"tidemark.dev/tidemark/runtime/store"
)

const (
	logDir = "_delta_log/"
	// checkpointInterval is how many commits a reader replays at most.
	checkpointInterval = 10
)

// logName matches a commit, a checkpoint, or one of several parts of a checkpoint.
var logName = regexp.MustCompile(`^` + logDir + `(\d{20})\.(?:(json)|checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet)$`)

func commitKey(version int64) string { return fmt.Sprintf("%s%020d.json", logDir, version) }

// Load reads the newest version, and checks that it may be written to.
func (t Table) Load(ctx context.Context) (*Snapshot, error) {
	keys, err := t.Store.List(ctx, logDir)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{table: t, files: map[string]*add{}, tombstones: map[string]*remove{}, transactions: map[string]*transaction{}}
	var needed []string
	s.version, s.checkpointed, needed = survey(keys)
	for version := s.checkpointed + 1; version <= s.version; version++ {
		needed = append(needed, commitKey(version))
	}
	for _, key := range needed {
		content, err := store.Read(ctx, t.Store, key)
		if errors.Is(err, store.ErrNotFound) {
			return nil, t.refuse("lacks %s", key)
		} else if err != nil {
			return nil, err
		}
		actions, err := parse(key, content)
		if err != nil {
			return nil, t.refuse("has an unreadable %s (%v)", key, err)
		}
		if err := s.apply(actions); err != nil {
			return nil, err
		}
	}
	if s.version < 0 {
		return s, nil
	}
	return s, s.check()
}

// survey finds the newest version, and the newest checkpoint that has all its parts, in a sorted listing.
func survey(keys []string) (newest, checkpointed int64, checkpoint []string) {
	newest, checkpointed = -1, -1
	parts := map[[2]int64][]string{}
	for _, key := range keys {
		match := logName.FindStringSubmatch(key)
		if match == nil {
			continue
		}
		version, err := strconv.ParseInt(match[1], 10, 64)
		if err != nil {
			continue
		}
		newest = max(newest, version)
		if match[2] != "" {
			continue
		}
		count, _ := strconv.ParseInt(match[3], 10, 64) // 0 for a checkpoint in one piece
		set := [2]int64{version, count}
		if parts[set] = append(parts[set], key); int64(len(parts[set])) >= count {
			checkpointed, checkpoint = version, parts[set]
		}
	}
	return newest, checkpointed, checkpoint
}

func parse(key string, content []byte) ([]action, error) {
	if logName.FindStringSubmatch(key)[2] == "" {
		return parquet.Read[action](bytes.NewReader(content), int64(len(content)))
	}
	var actions []action
	for lines := json.NewDecoder(bytes.NewReader(content)); lines.More(); {
		var a action
		if err := lines.Decode(&a); err != nil {
			return nil, err
		}
		actions = append(actions, a)
	}
	if len(actions) == 0 {
		return nil, errors.New("it is empty")
	}
	return actions, nil
}

// Checkpoint sums up the log if enough commits have passed since that was last done.
func (s *Snapshot) Checkpoint(ctx context.Context, now time.Time) error {
	if s.version-s.checkpointed < checkpointInterval {
		return nil
	}
	retention, err := s.Retention()
	if err != nil {
		return err
	}
	actions := []action{{Protocol: s.protocol}, {Metadata: s.metadata}}
	for _, id := range slices.Sorted(maps.Keys(s.transactions)) {
		actions = append(actions, action{Txn: s.transactions[id]})
	}
	for _, key := range slices.Sorted(maps.Keys(s.files)) {
		actions = append(actions, action{Add: s.files[key]})
	}
	for _, key := range slices.Sorted(maps.Keys(s.tombstones)) {
		if tombstone := s.tombstones[key]; !tombstone.expired(now, retention) {
			actions = append(actions, action{Remove: tombstone})
		}
	}
	var file bytes.Buffer
	if err := parquet.Write(&file, actions, parquet.Compression(&parquet.Snappy), parquet.DefaultEncoding(&parquet.Plain)); err != nil {
		return fmt.Errorf("checkpoint the table %s: %w", s.table.Name, err)
	}
	err = s.table.Store.Create(ctx, fmt.Sprintf("%s%020d.checkpoint.parquet", logDir, s.version), file.Bytes())
	if errors.Is(err, store.ErrExists) {
		return nil
	} else if err != nil {
		return err
	}
	s.checkpointed = s.version
	pointer := fmt.Appendf(nil, `{"version":%d,"size":%d}`, s.version, len(actions))
	return s.table.Store.Put(ctx, logDir+"_last_checkpoint", bytes.NewReader(pointer))
}
