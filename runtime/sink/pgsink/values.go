package pgsink

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// PostgreSQL refuses some values that JSON allows. A row with one would stop the pipeline for good, so
// it is stored in another form, chosen so that different keys stay different.

// escapeNUL uses the symbol for NUL as an escape character.
var escapeNUL = strings.NewReplacer("\x00", "␀0", "␀", "␀␀").Replace

func cleanText(s string) string {
	if strings.ContainsRune(s, 0) {
		return escapeNUL(s)
	}
	return s
}

// object is a JSON value that jsonb accepts.
type object struct {
	encoded []byte
	// size is an upper bound on its size as jsonb.
	size int
}

func (o *object) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	var value any
	err := decoder.Decode(&value)
	if err == nil {
		o.encoded, err = json.Marshal(o.clean(value))
	}
	return err
}

func (o object) MarshalJSON() ([]byte, error) { return o.encoded, nil }

// clean returns value as jsonb can hold it, and adds up its size.
func (o *object) clean(value any) any {
	// Every key and value has an entry. Numbers and containers also have padding and a header.
	const entry, header = 4, 12
	o.size += entry
	switch value := value.(type) {
	case string:
		escaped := escapeNUL(value)
		o.size += len(escaped)
		return escaped
	case json.Number:
		o.size += header + len(value) + 2
		if !fitsNumeric(value) {
			return string(value)
		}
	case []any:
		o.size += header
		for i := range value {
			value[i] = o.clean(value[i])
		}
	case map[string]any:
		o.size += header
		cleaned := make(map[string]any, len(value))
		for name, member := range value {
			name = escapeNUL(name)
			o.size += entry + len(name)
			cleaned[name] = o.clean(member)
		}
		return cleaned
	}
	return value
}

// fitsNumeric keeps well within the 16,383 decimals that numeric allows.
func fitsNumeric(number json.Number) bool {
	const maxExponent = 1000
	_, exponent, scientific := strings.Cut(strings.ToLower(string(number)), "e")
	n, err := strconv.Atoi(exponent)
	return !scientific || err == nil && -maxExponent <= n && n <= maxExponent
}

// maxKeyBytes leaves, of the 2,704 bytes of a B-tree entry, room for headers and columns of fixed size.
const maxKeyBytes = 2600

// keyPart is a value of unbounded size in a primary key.
type keyPart interface {
	storedSize() int
	shorten()
}

// fitKey shortens the longest parts until the key fits an index entry.
func fitKey(parts []keyPart) {
	size := 0
	for _, part := range parts {
		size += part.storedSize()
	}
	slices.SortStableFunc(parts, func(a, b keyPart) int { return b.storedSize() - a.storedSize() })
	for _, part := range parts {
		if size <= maxKeyBytes {
			return
		}
		size -= part.storedSize()
		part.shorten()
		size += part.storedSize()
	}
}

// abbreviate returns the start of s and a digest of all of it.
func abbreviate(s string) string {
	const kept = 256
	return fmt.Sprintf("%s…sha256:%x", strings.ToValidUTF8(s[:min(kept, len(s))], ""), sha256.Sum256([]byte(s)))
}

type text string

func (t *text) storedSize() int { return len(*t) }
func (t *text) shorten()        { *t = text(abbreviate(string(*t))) }

func (o *object) storedSize() int { return o.size }

func (o *object) shorten() {
	short := map[string]any{"…": abbreviate(string(o.encoded))}
	o.size = 0
	// A map of strings always encodes.
	o.encoded, _ = json.Marshal(o.clean(short))
}
