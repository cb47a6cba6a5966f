// Package results formats and saves what the benchmarks measure.
package results

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Dir holds the raw figures, relative to the root of the project.
const Dir = "dist/bench"

// Table is a Markdown table. Its first row is the header, and all columns but the first hold figures.
type Table [][]string

func (t Table) String() string {
	var b strings.Builder
	for i, row := range t {
		b.WriteString("| " + strings.Join(row, " | ") + " |\n")
		if i == 0 {
			b.WriteString("|---|" + strings.Repeat("--:|", len(row)-1) + "\n")
		}
	}
	return b.String()
}

// MiB formats a number of bytes for a table.
func MiB(bytes int64) string {
	if bytes < 10<<20 {
		return fmt.Sprintf("%.1f", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.0f", float64(bytes)/(1<<20))
}

// Save writes figures to NAME.json in Dir.
func Save[T any](name string, figures T) error {
	data, err := json.MarshalIndent(figures, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(Dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(Dir, name+".json"), append(data, '\n'), 0o644)
}

// Load reads what Save wrote.
func Load[T any](name string) (figures T, err error) {
	data, err := os.ReadFile(filepath.Join(Dir, name+".json"))
	if err != nil {
		return figures, err
	}
	return figures, json.Unmarshal(data, &figures)
}
