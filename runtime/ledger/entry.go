package ledger

import (
	"bytes"
	"encoding/binary"

	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/wire"
)

// A record of a run is the length of an ID in two bytes, the ID, a head, and then the entry. The head is the number
// of rows, doubled, plus the side. A record of no rows is a claim: the ID has been judged already.
const idLengthBytes = 2

func appendEntry(dst, id []byte, side match.Side, e *match.Entry) []byte {
	dst = append(binary.LittleEndian.AppendUint16(dst, uint16(len(id))), id...)
	dst = wire.AppendUint(wire.AppendUint(wire.AppendUint(dst, e.Rows<<1|int64(side)), e.File), e.Row)
	return e.Amount.AppendBinaryTo(dst)
}

func idOf(record []byte) []byte { return record[idLengthBytes:][:binary.LittleEndian.Uint16(record)] }

// group gathers the records of one ID.
type group struct {
	id      []byte
	pair    match.Pair
	claimed bool
}

// groups gathers the records of one hash, which nearly always have one ID.
type groups []group

// gather replaces g with some records, which a checksum has vouched for. The IDs share their memory.
func (g *groups) gather(records [][]byte) {
	all := (*g)[:0]
	for _, record := range records {
		id, i := idOf(record), 0
		for i < len(all) && !bytes.Equal(all[i].id, id) {
			i++
		}
		if i == len(all) {
			all = append(all, group{id: id})
		}
		r := wire.NewReader(record[idLengthBytes+len(id):])
		head := r.Uint()
		e := match.Entry{Sum: match.Sum{Rows: head >> 1}, File: int(r.Uint()), Row: r.Uint()}
		e.Amount, _ = money.Decode(r.Rest())
		all[i].pair[head&1].Add(e)
		all[i].claimed = all[i].claimed || e.Rows == 0
	}
	*g = all
}
