package ledger

import (
	"bytes"

	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/wire"
)

// A record of a run is an ID, a head, and then the entry. The head is the number of rows, doubled, plus the side.
// A record of no rows is a claim: the ID has been judged already.
func appendEntry(dst, id []byte, side match.Side, e *match.Entry) []byte {
	dst = wire.AppendUint(wire.AppendBytes(dst, id), e.Rows<<1|int64(side))
	return e.Amount.AppendBinaryTo(wire.AppendUint(wire.AppendUint(dst, e.File), e.Row))
}

func idOf(record []byte) []byte {
	r := wire.NewReader(record)
	return r.Bytes()
}

// group gathers the records of one ID.
type group struct {
	id      []byte
	pair    match.Pair
	claimed bool
}

// groups gathers the records of one hash, which nearly always have one ID.
type groups []group

// add reads a record, which a checksum has vouched for.
func (g *groups) add(record []byte) {
	r := wire.NewReader(record)
	id, head := r.Bytes(), r.Uint()
	e := match.Entry{Sum: match.Sum{Rows: head >> 1}, File: int(r.Uint()), Row: r.Uint()}
	e.Amount, _ = money.Decode(r.Rest())
	to := g.of(id)
	to.pair[head&1].Add(e)
	to.claimed = to.claimed || e.Rows == 0
}

func (g *groups) of(id []byte) *group {
	all := *g
	for i := range all {
		if bytes.Equal(all[i].id, id) {
			return &all[i]
		}
	}
	if len(all) < cap(all) {
		all = all[:len(all)+1]
	} else {
		all = append(all, group{})
	}
	last := &all[len(all)-1]
	last.id, last.pair, last.claimed = append(last.id[:0], id...), match.Pair{}, false
	*g = all
	return last
}
