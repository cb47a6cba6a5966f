package ledgers

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"tidemark.dev/tidemark/runtime/store"
)

// Tables are those of an output.
var Tables = []string{"bronze/left", "bronze/right", "silver", "gold"}

// Files returns the keys of a table's live files by replaying its commits.
func Files(ctx context.Context, s store.Store, table string) ([]string, error) {
	keys, err := s.List(ctx, table+"/_delta_log/")
	if err != nil {
		return nil, err
	}
	live := map[string]bool{}
	for _, key := range keys {
		if !strings.HasSuffix(key, ".json") {
			continue
		}
		commit, err := store.Read(ctx, s, key)
		if err != nil {
			return nil, err
		}
		for line := range bytes.Lines(commit) {
			var action struct{ Add, Remove *struct{ Path string } }
			if err := json.Unmarshal(line, &action); err != nil {
				return nil, fmt.Errorf("%s: %w", key, err)
			} else if action.Add != nil {
				live[table+"/"+action.Add.Path] = true
			} else if action.Remove != nil {
				delete(live, table+"/"+action.Remove.Path)
			}
		}
	}
	return slices.Sorted(maps.Keys(live)), nil
}

// Rows returns a day of a table, sorted, with each row as its values joined by |. A null is -.
func Rows(ctx context.Context, s store.Store, table, date string) ([]string, error) {
	keys, err := Files(ctx, s, table)
	if err != nil {
		return nil, err
	}
	var lines []string
	for _, key := range keys {
		if !strings.Contains(key, "/date="+date+"/") {
			continue
		}
		content, err := store.Read(ctx, s, key)
		if err == nil {
			lines, err = AppendRows(lines, content)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	slices.Sort(lines)
	return lines, nil
}

// AppendRows appends the rows of a Parquet file, in its order and in the form that Rows gives.
func AppendRows(lines []string, content []byte) ([]string, error) {
	file, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return nil, err
	}
	reader, rows := parquet.NewReader(file), make([]parquet.Row, 256)
	for err == nil {
		var n int
		n, err = reader.ReadRows(rows)
		for _, row := range rows[:n] {
			cells := make([]string, len(row))
			for i, value := range row {
				cells[i] = text(value)
			}
			lines = append(lines, strings.Join(cells, "|"))
		}
	}
	if errors.Is(err, io.EOF) {
		err = reader.Close()
	}
	return lines, err
}

func text(value parquet.Value) string {
	switch {
	case value.IsNull():
		return "-"
	case value.Kind() == parquet.FixedLenByteArray:
		n := new(big.Int).SetBytes(value.Bytes())
		if n.Bit(127) == 1 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), 128))
		}
		return strings.TrimSuffix(strings.TrimRight(new(big.Rat).SetFrac(n, big.NewInt(1e9)).FloatString(9), "0"), ".")
	default:
		return value.String()
	}
}

// Check compares a day's tables with the truth.
func (t Truth) Check(ctx context.Context, s store.Store, date string) error {
	for i, want := range []int{int(t.Rows[0]), int(t.Rows[1]), t.Matched + len(t.Flags), len(t.Flags)} {
		rows, err := Rows(ctx, s, Tables[i], date)
		if err != nil {
			return err
		} else if len(rows) != want {
			return fmt.Errorf("%s has %d rows, want %d", Tables[i], len(rows), want)
		} else if strings.HasPrefix(Tables[i], "bronze") {
			continue
		}
		flags := map[string]string{}
		for _, row := range rows {
			if cells := strings.Split(row, "|"); cells[1] != "-" {
				flags[cells[0]] = cells[1]
			}
		}
		if !maps.Equal(flags, t.Flags) {
			return fmt.Errorf("%s flags %d IDs, which differ from the %d that are wrong", Tables[i], len(flags), len(t.Flags))
		}
	}
	return nil
}
