package ledger

import (
	"bytes"

	"tidemark.dev/tidemark/runtime/ledger/match"
)

const (
	// A prime stride does not fall in step with a pattern in the input.
	sampleStride = 61
	// hotSamples is how often an ID is sampled before it counts as hot: after about 250 rows.
	hotSamples = 4
	hotSlots   = 1024
)

// salter finds the hot IDs of a unit and sums up their rows there. So a hot ID reaches its bucket as one record for
// each unit, whose number is the salt, and not as one for each row.
type salter struct {
	countdown int
	samples   map[uint64]int
	slots     [hotSlots]*hotID
	hot       []*hotID
}

type hotID struct {
	hash  uint64
	id    []byte
	entry match.Entry
}

// absorb takes a row if its ID is hot.
func (s *salter) absorb(hash uint64, id []byte, e *match.Entry) bool {
	slot := &s.slots[hash%hotSlots]
	if hot := *slot; hot != nil && hot.hash == hash && bytes.Equal(hot.id, id) {
		hot.entry.Add(*e)
		return true
	}
	if s.countdown--; s.countdown > 0 {
		return false
	}
	s.countdown = sampleStride
	// Each further threshold takes the slot from its holder, so the hotter of two IDs has it most of the time.
	if s.samples[hash]++; s.samples[hash]%hotSamples != 0 {
		return false
	}
	*slot = &hotID{hash, bytes.Clone(id), *e}
	s.hot = append(s.hot, *slot)
	return true
}
