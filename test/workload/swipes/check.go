package swipes

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// Outputs names those that the truth has something to say about.
var Outputs = []string{"results", "too-late", "conflicts", "invalid"}

// Report describes an output that passed the check.
type Report struct{ Approved, Declined, TooLate, Invalid int }

func (r Report) String() string {
	return fmt.Sprintf("exact: %d approved, %d declined, %d too late, %d invalid", r.Approved, r.Declined, r.TooLate, r.Invalid)
}

// Check reads the JSON rows of each of Outputs. It expects each valid swipe exactly once: with the right decision
// or, if it was overdue, perhaps as too late. The invalid records must be there too, and no conflict.
func (t Truth) Check(rows func(output string) ([][]byte, error)) (Report, error) {
	var report Report
	var digest uint64
	seen := make(map[uint64]bool, t.Swipes)
	for _, output := range Outputs {
		texts, err := rows(output)
		if err != nil {
			return Report{}, err
		}
		for _, text := range texts {
			var row struct {
				ID       string `json:"transaction_id"`
				Decision string `json:"decision"`
			}
			if err := json.Unmarshal(text, &row); err != nil {
				return Report{}, fmt.Errorf("%s row %.200q: %w", output, text, err)
			}
			id := hash(row.ID)
			switch {
			case output == "invalid":
				report.Invalid++
				continue
			case seen[id]:
				return Report{}, fmt.Errorf("the swipe has a second outcome, in %s: %s", output, text)
			case output == "too-late" && t.Overdue[row.ID]:
				report.TooLate++
			case output == "results" && row.Decision == "DECLINE" && t.Declined[row.ID]:
				report.Declined++
			case output == "results" && row.Decision == "APPROVE" && !t.Declined[row.ID]:
				report.Approved++
			default:
				return Report{}, fmt.Errorf("the swipe has the wrong outcome, in %s: %s", output, text)
			}
			seen[id], digest = true, digest+id
		}
	}
	switch {
	case len(seen) != t.Swipes:
		return Report{}, fmt.Errorf("%d swipes have an outcome, want %d", len(seen), t.Swipes)
	case digest != t.Digest:
		return Report{}, fmt.Errorf("the %d swipes with an outcome are not those that were sent", len(seen))
	case report.Invalid != t.Invalid:
		return Report{}, fmt.Errorf("%d invalid records, want %d", report.Invalid, t.Invalid)
	}
	return report, nil
}

// KcatFormat has kcat print each row after its headers.
const KcatFormat = "%h %s\n"

// WithoutHeaders takes the lines that kcat has printed, and returns their rows. Each must have had the header
// Correlation of its own record, and no other.
func WithoutHeaders(lines [][]byte, err error) ([][]byte, error) {
	rows := make([][]byte, len(lines))
	for i, line := range lines {
		headers, row, _ := bytes.Cut(line, []byte(" "))
		id, found := bytes.CutPrefix(headers, []byte(Correlation+"="))
		// The row of an invalid record has no ID.
		if named := bytes.Contains(row, []byte(`"transaction_id":`)); !found || bytes.ContainsRune(id, ',') || named && !bytes.Contains(row, fmt.Appendf(nil, `"transaction_id":%q`, id)) {
			return nil, fmt.Errorf("the row has the wrong headers: %s", line)
		}
		rows[i] = row
	}
	return rows, err
}
