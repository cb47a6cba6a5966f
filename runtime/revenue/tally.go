package revenue

import (
	"tidemark.dev/tidemark/runtime/wire"
)

// The verdicts that a tally keeps apart. Each record has exactly one of those before verdictEarly.
const (
	verdictOnTime = iota
	verdictLate
	verdictTooLate
	verdictDuplicate
	verdictConflict
	verdictInvalid
	verdictFiltered
	// verdictEarly is the part of verdictOnTime that the watermark had not yet passed.
	verdictEarly
	verdicts
)

// verdictNames begin the names of the columns. Invalid and filtered records have no amount.
var verdictNames = [verdictEarly]string{"on_time", "late", "too_late", "duplicate", "conflict", "invalid", "filtered"}

// tally holds the records and their money by verdict.
type tally [verdicts]sum

func (t *tally) append(dst []byte) []byte {
	present := 0
	for v := range t {
		present |= int(min(t[v].count, 1)) << v
	}
	dst = wire.AppendUint(dst, present)
	for v := range t {
		if t[v].count > 0 {
			dst = t[v].append(dst)
		}
	}
	return dst
}

func readTally(in *wire.Reader) (t tally) {
	present := in.Uint()
	for v := range t {
		if present&(1<<v) != 0 {
			t[v] = readSum(in)
		}
	}
	return t
}

func (t *tally) add(more *tally) {
	for v := range t {
		t[v].add(more[v])
	}
}

// booking says where a verdict is entered: for the window at start, in the books of the window at bookedIn.
// That is the same window until it is FINAL, and afterwards the oldest one that is open. So a tally is kept only
// as long as an open window, and the sum of a window's tallies goes on growing without any state of its own.
type booking struct{ start, bookedIn int64 }

type bookedTally struct {
	booking
	tally
}

func (b *bookedTally) append(dst []byte) []byte {
	return b.tally.append(wire.AppendInt(wire.AppendInt(dst, b.start), b.bookedIn))
}

func readBookedTally(in *wire.Reader) bookedTally {
	return bookedTally{booking{in.Int(), in.Int()}, readTally(in)}
}
