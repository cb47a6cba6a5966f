package decode

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// step leads from an object to a member, or from an array to an element.
type step struct {
	key   string
	index int // byKey for a member
}

const byKey = -1

// CheckPath says what is wrong with a field path, if anything. A path is keys
// joined by dots, with [n] for an array's element and ["a.b"] for a key that
// holds a dot or a bracket.
func CheckPath(path string) error {
	_, err := parsePath(path)
	return err
}

// FirstKey returns the key with which a valid path starts.
func FirstKey(path string) string {
	steps, _ := parsePath(path)
	return steps[0].key
}

func parsePath(path string) ([]step, error) {
	steps, err := splitPath(path)
	if err != nil {
		return nil, fmt.Errorf(`the path %q %w; paths look like order.items[0].price or tags["app.version"]`, path, err)
	}
	return steps, nil
}

func splitPath(path string) ([]step, error) {
	switch {
	case path == "":
		return nil, errors.New("is empty")
	case !utf8.ValidString(path):
		return nil, errors.New("is not valid UTF-8")
	case strings.HasPrefix(path, "$."):
		return nil, errors.New(`starts with "$.", which is not needed`)
	case path[0] != '[':
		path = "." + path
	}
	var steps []step
	for path != "" {
		var s step
		var err error
		switch {
		case path[0] == '.':
			s, path, err = cutKey(path[1:])
		case strings.HasPrefix(path, `["`):
			s, path, err = cutQuotedKey(path[1:])
		case path[0] == '[':
			s, path, err = cutIndex(path[1:])
		default:
			err = errors.New("has a stray ], or lacks a dot after one")
		}
		if err != nil {
			return nil, err
		}
		steps = append(steps, s)
	}
	if steps[0].index != byKey {
		return nil, errors.New("starts with an index, but a record is an object")
	}
	if len(steps) > MaxDepth {
		return nil, fmt.Errorf("is more than %d levels deep", MaxDepth)
	}
	return steps, nil
}

func cutKey(path string) (s step, rest string, err error) {
	end := strings.IndexAny(path, ".[]")
	if end < 0 {
		end = len(path)
	}
	key := path[:end]
	switch {
	case key == "":
		err = errors.New("has an empty key")
	case key != strings.TrimSpace(key) || strings.Contains(key, `"`):
		err = errors.New("has a quote or a space around a key, outside brackets")
	}
	return step{key, byKey}, path[end:], err
}

func cutQuotedKey(path string) (s step, rest string, err error) {
	s.index = byKey
	d := json.NewDecoder(strings.NewReader(path))
	if d.Decode(&s.key) != nil {
		return s, "", errors.New("has a quoted key that is not a JSON string")
	}
	rest, closed := strings.CutPrefix(path[d.InputOffset():], "]")
	if !closed {
		err = errors.New("lacks a ] after a quoted key")
	}
	return s, rest, err
}

func cutIndex(path string) (s step, rest string, err error) {
	digits, rest, closed := strings.Cut(path, "]")
	index, err := strconv.ParseUint(digits, 10, 31)
	if !closed || err != nil {
		return s, "", errors.New("has brackets that hold neither an index from 0 nor a key in double quotes")
	}
	return step{index: int(index)}, rest, nil
}
