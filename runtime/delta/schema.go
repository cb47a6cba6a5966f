package delta

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/fault"
)

const (
	readerVersion = 1
	writerVersion = 2
	// featuresVersion is the writer version at which a table lists its features.
	featuresVersion = 7
)

type schema struct {
	Type   string   `json:"type"`
	Fields []column `json:"fields"`
}

type column struct {
	Name string `json:"name"`
	// Type is a string, or an object for a nested type.
	Type     json.RawMessage            `json:"type"`
	Nullable bool                       `json:"nullable"`
	Metadata map[string]json.RawMessage `json:"metadata"`
}

func (s schema) String() string {
	text, _ := json.Marshal(s) // Nothing in it can fail.
	return string(text)
}

func (t Table) schema() schema {
	s := schema{Type: "struct"}
	declare := func(name, kind string) {
		s.Fields = append(s.Fields, column{Name: name, Type: strconv.AppendQuote(nil, kind), Nullable: true, Metadata: map[string]json.RawMessage{}})
	}
	for _, field := range t.Fields {
		switch field.Type {
		case columnar.Long:
			declare(field.Name, "long")
		case columnar.Amount:
			declare(field.Name, fmt.Sprintf("decimal(%d,%d)", columnar.Precision, columnar.Scale))
		default:
			declare(field.Name, "string")
		}
	}
	declare(DateColumn, "date")
	return s
}

// check refuses a table that a commit from here could damage.
func (s *Snapshot) check() error {
	t := s.table
	if s.protocol == nil || s.metadata == nil {
		return t.refuse("has no protocol or no metadata in its log")
	}
	unknown := slices.DeleteFunc(slices.Clone(s.protocol.WriterFeatures), func(f string) bool { return f == "appendOnly" || f == "invariants" })
	var found schema
	switch p := s.protocol; {
	case len(unknown) > 0:
		return t.refuse("uses the features %s, which Tidemark cannot write", strings.Join(unknown, ", "))
	case p.MinReaderVersion > readerVersion || p.MinWriterVersion > writerVersion && p.MinWriterVersion != featuresVersion:
		return t.refuse("needs reader version %d and writer version %d, and Tidemark has %d and %d", p.MinReaderVersion, p.MinWriterVersion, readerVersion, writerVersion)
	case strings.EqualFold(s.metadata.Configuration["delta.appendOnly"], "true"):
		return t.refuse("is append-only, so a day cannot be replaced")
	case !slices.Equal(s.metadata.PartitionColumns, []string{DateColumn}):
		return t.refuse("is not partitioned by %s alone", DateColumn)
	case json.Unmarshal([]byte(s.metadata.SchemaString), &found) != nil:
		return t.refuse("has an unreadable schema")
	}
	wanted := t.schema().Fields
	for _, c := range found.Fields {
		i := slices.IndexFunc(wanted, func(w column) bool { return w.Name == c.Name })
		switch {
		case i < 0:
			return t.refuse("has the column %s, whose values would be lost", c.Name)
		case string(c.Type) != string(wanted[i].Type):
			return t.refuse("has the column %s as %s instead of %s", c.Name, c.Type, wanted[i].Type)
		case !c.Nullable || c.Metadata["delta.invariants"] != nil:
			return t.refuse("has a constraint on the column %s, which Tidemark cannot enforce", c.Name)
		}
		wanted = slices.Delete(wanted, i, i+1)
	}
	if len(wanted) > 0 {
		return t.refuse("lacks the column %s", wanted[0].Name)
	}
	_, err := s.Retention()
	return err
}

func (t Table) refuse(format string, args ...any) error {
	return fault.Errorf(fault.SinkIncompatible, "the table %s %s; undo that, or choose another output", t.Name, fmt.Sprintf(format, args...))
}
