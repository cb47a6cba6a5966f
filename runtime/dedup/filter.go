package dedup

import "tidemark.dev/tidemark/runtime/pages"

// stride is how many blocks of one filter are tested between two requests for those of the next.
const stride = 32

// sieve tries the entries of one pass on one filter after another.
type sieve struct {
	his, los [passSize]uint64
	count    int
	passed   [passSize]uint8
}

func (s *sieve) fill(entries []Entry) {
	s.count = len(entries)
	for i := range entries {
		s.his[i], s.los[i] = entries[i].Hi, entries[i].Lo
	}
}

// match returns the positions of the entries that f may hold, valid until the next call. Meanwhile it fetches their
// blocks of the next filter, if there is one, so that the work on this one hides the wait for memory.
func (s *sieve) match(f, next pages.Filter) []uint8 {
	found := 0
	for from := 0; from < s.count; from += stride {
		his := s.his[from:min(s.count, from+stride)]
		if next != nil {
			pages.Prefetch(next, his)
		}
		for i, hi := range his {
			at := uint8(from + i)
			s.passed[uint8(found)] = at
			found += int(f.Block(hi).Glance(s.los[at]))
		}
	}
	matches := s.passed[:0]
	for _, at := range s.passed[:found] {
		if f.Block(s.his[at]).MayHold(s.los[at]) {
			matches = append(matches, at)
		}
	}
	return matches
}
