// Package verdict holds what every workload does alike: it proposes records, remembers IDs, counts each record
// under one verdict, and writes those that it cannot use to side outputs with their positions in the source.
package verdict

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/wire"
)

func each(c *control.Counters) [6]*int64 {
	return [...]*int64{&c.Counted, &c.Duplicates, &c.Conflicts, &c.TooLate, &c.Invalid, &c.Filtered}
}

func appendCounters(dst []byte, c control.Counters) []byte {
	for _, n := range each(&c) {
		dst = wire.AppendUint(dst, *n)
	}
	return dst
}

// addCounters adds what appendCounters wrote to c.
func addCounters(c *control.Counters, r *wire.Reader) {
	for _, total := range each(c) {
		n := r.Uint()
		*total += n
		c.Records += n
	}
}
