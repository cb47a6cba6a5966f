package counts

import (
	"cmp"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/keyed"
	"tidemark.dev/tidemark/runtime/wire"
)

// Table counts keys in memory, and keeps them in the order of their first use. The zero value is empty.
type Table struct{ keyed.Table[int64] }

type entry = keyed.Entry[int64]

// Add raises a key's count, and reports whether the key is new.
func (t *Table) Add(key []byte, count int64) bool { return t.add(xxh3.Hash(key), key, count) }

func (t *Table) add(hash uint64, key []byte, count int64) bool {
	total, isNew := t.Put(hash, key)
	*total += count
	return isNew
}

// Append appends the keys and their counts, as Store.Add takes them.
func (t *Table) Append(dst []byte) []byte {
	for i := range t.Entries {
		dst = appendCount(dst, t.Key(&t.Entries[i]), t.Entries[i].Value)
	}
	return dst
}

func appendCount(dst, key []byte, count int64) []byte {
	return wire.AppendUint(wire.AppendBytes(dst, key), count)
}

// Each visits what Append wrote.
func Each(encoded []byte, visit func(key []byte, count int64)) error {
	in := wire.NewReader(encoded)
	for len(in.Rest()) > 0 {
		if key, count := in.Bytes(), in.Uint(); in.Err() == nil {
			visit(key, count)
		}
	}
	return in.Err()
}

// byHash returns the entries in the order of their hashes, in the memory of spare.
func (t *Table) byHash(spare []entry) []entry {
	sorted := append(spare[:0], t.Entries...)
	slices.SortFunc(sorted, func(a, b entry) int { return cmp.Compare(a.Hash, b.Hash) })
	return sorted
}
