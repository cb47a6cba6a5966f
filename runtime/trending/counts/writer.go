package counts

import (
	"bufio"
	"encoding/binary"
	"errors"

	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/wire"
)

// writer writes the sections of a file.
type writer struct {
	out       *bufio.Writer
	offset    int64
	headSize  int
	directory []byte

	// These describe the section under way.
	index
	sectionOffset, count int64
	block                []byte
	lastHash             uint64
	sorted               []entry
}

// writeFile returns a new file with the sections that fill writes, of which there must be at least one.
func writeFile(dir *statedir.Dir, level int64, headSize int, fill func(*writer) error) (*file, error) {
	created, err := dir.Create()
	if err != nil {
		return nil, err
	}
	w := &writer{out: bufio.NewWriterSize(created, 16*blockBytes), headSize: headSize}
	w.directory = wire.AppendUint(wire.AppendUint(nil, formatVersion), level)
	if err = fill(w); err == nil {
		err = w.finish()
	}
	if err != nil {
		created.Abort()
		return nil, err
	}
	stored, err := created.Finish()
	if err != nil {
		return nil, err
	}
	return openFile(dir, stored)
}

// add takes keys whose hashes are all above those that the section has.
func (w *writer) add(t *Table) error {
	w.sorted = t.byHash(w.sorted)
	for i := range w.sorted {
		e := &w.sorted[i]
		if len(w.block) >= blockBytes && e.Hash != w.lastHash {
			if err := w.endBlock(); err != nil {
				return err
			}
		}
		if len(w.block) == 0 {
			w.blocks = append(w.blocks, blockStart{e.Hash, w.offset})
		}
		w.block, w.lastHash = appendCount(w.block, t.Key(e), e.Value), e.Hash
		w.offer(e, t, w.headSize)
	}
	w.count += int64(len(w.sorted))
	return nil
}

func (w *writer) endBlock() error {
	if len(w.block) == 0 {
		return nil
	}
	header := binary.LittleEndian.AppendUint32(w.out.AvailableBuffer(), uint32(len(w.block)))
	_, _ = w.out.Write(binary.LittleEndian.AppendUint32(header, checksum(w.block))) // The next write returns its error.
	_, err := w.out.Write(w.block)
	w.offset, w.block = w.offset+headerBytes+int64(len(w.block)), w.block[:0]
	return err
}

func (w *writer) endSection(start int64) error {
	if err := w.endBlock(); err != nil {
		return err
	}
	w.directory = wire.AppendUint(wire.AppendUint(wire.AppendUint(wire.AppendInt(w.directory, start), w.sectionOffset), w.offset), w.count)
	w.trim(w.headSize)
	w.block = wire.AppendUint(w.block, len(w.blocks))
	for _, b := range w.blocks {
		w.block = wire.AppendUint(wire.AppendInt(w.block, int64(b.hash)), b.offset)
	}
	w.block = w.head.Append(wire.AppendUint(w.block, w.bound))
	err := w.endBlock()
	w.index, w.sectionOffset, w.count = index{}, w.offset, 0
	return err
}

func (w *writer) finish() error {
	trailer := binary.LittleEndian.AppendUint64(nil, uint64(w.offset))
	w.block = w.directory
	if err := w.endBlock(); err != nil {
		return err
	}
	_, err := w.out.Write(trailer)
	return errors.Join(err, w.out.Flush())
}
