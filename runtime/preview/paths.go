package preview

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/display"
	"tidemark.dev/tidemark/runtime/verdict"
)

const (
	// surveyed bounds the records in which paths are looked for, and maxPaths the paths.
	surveyed, maxPaths = 1000, 300
	// fewValues is the most values of a path that are listed, as a filter would need them.
	fewValues = 12
)

// Path is a place in the records that holds a single value.
type Path struct {
	Path string `json:"path"`
	// Share is that of the records that have it.
	Share float64 `json:"share"`
	// Looks is what nearly all of its values could be: "time", "number" or "ID".
	Looks string `json:"looks,omitempty"`
	// Values has the most frequent first. Complete says that there were no others.
	Values   []string `json:"values"`
	Complete bool     `json:"complete,omitempty"`
}

// survey finds the paths that records have, for someone who does not know them.
type survey struct {
	records int
	paths   map[string]*sightings
}

type sightings struct {
	count, times, numbers int
	values                map[string]int
}

func (s *survey) add(record *decode.Record) {
	if s.records == surveyed || record.Value == nil {
		return
	} else if s.records++; s.paths == nil {
		s.paths = map[string]*sightings{}
	}
	if record.Table != nil {
		s.addRow(record)
	} else {
		s.addObject("", record.Value)
	}
	if len(record.Key) > 0 && !s.addObject("$key", record.Key) {
		s.note("$key", decode.Value{Kind: decode.String, Bytes: record.Key})
	}
	for _, header := range record.Headers {
		s.note(below("$headers", header.Key), decode.Value{Kind: decode.String, Bytes: header.Value})
	}
}

func (s *survey) addRow(record *decode.Record) {
	for _, column := range record.Table.Header {
		path := below("", strings.TrimSpace(column))
		if decoder, err := decode.JSONFormat([]string{path}); err == nil {
			if values, err := decoder.Fields(record); err == nil {
				s.note(path, values[0])
			}
		}
	}
}

// addObject reports whether the text is a JSON object.
func (s *survey) addObject(path string, text []byte) bool {
	var object map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.UseNumber(); len(text) > decode.MaxRecordBytes || decoder.Decode(&object) != nil {
		return false
	}
	s.walk(path, object)
	return true
}

// walk goes into the first element of an array only.
func (s *survey) walk(path string, value any) {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			s.walk(below(path, key), v[key])
		}
	case []any:
		if len(v) > 0 {
			s.walk(path+"[0]", v[0])
		}
	case string:
		s.note(path, decode.Value{Kind: decode.String, Bytes: []byte(v)})
	case json.Number:
		s.note(path, decode.Value{Kind: decode.Number, Bytes: []byte(v)})
	case bool:
		s.note(path, decode.Value{Kind: decode.Bool, Bytes: strconv.AppendBool(nil, v)})
	}
}

var plainKey = regexp.MustCompile(`^[\pL\pN_][-\pL\pN_]*$`)

func below(path, key string) string {
	if !plainKey.MatchString(key) {
		return path + "[" + string(verdict.AppendString(nil, key)) + "]"
	} else if path == "" {
		return key
	}
	return path + "." + key
}

func (s *survey) note(path string, v decode.Value) {
	seen := s.paths[path]
	if v.Absent() || !utf8.Valid(v.Bytes) || seen == nil && len(s.paths) == maxPaths {
		return
	}
	value := display.Cut(string(v.Bytes), 100)
	if seen == nil {
		seen = &sightings{values: map[string]int{}}
		s.paths[path] = seen
	}
	seen.count++
	seen.values[value]++
	if _, err := v.TimeIn(time.UTC); err == nil {
		seen.times++
	} else if _, err := v.Amount(); err == nil {
		seen.numbers++
	}
}

func (s *survey) report() (paths []Path) {
	for _, path := range slices.Sorted(maps.Keys(s.paths)) {
		seen := s.paths[path]
		p := Path{Path: path, Share: min(1, float64(seen.count)/float64(s.records))}
		switch most := seen.count * 8 / 10; {
		case seen.times > most:
			p.Looks = "time"
		case seen.numbers > most:
			p.Looks = "number"
		case len(seen.values) > max(most, 4):
			p.Looks = "ID"
		}
		values := slices.SortedFunc(maps.Keys(seen.values), func(a, b string) int { return cmp.Or(seen.values[b]-seen.values[a], cmp.Compare(a, b)) })
		if p.Values = values[:min(len(values), fewValues)]; p.Looks != "" {
			p.Values = values[:min(len(values), 2)]
		}
		p.Complete = len(p.Values) == len(values)
		paths = append(paths, p)
	}
	return paths
}
