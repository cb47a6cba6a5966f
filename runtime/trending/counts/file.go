package counts

import (
	"encoding/binary"
	"errors"
	"slices"
	"sort"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/wire"
)

// A file is made of blocks, each after its length and checksum, and ends with the offset of the last block:
//
//	for each slide, in the order of their starts:
//	    blocks of keys and counts, in the order of the keys' hashes; keys of one hash share a block
//	    an index: the number of those blocks, each one's first hash and offset, the bound, the head
//	a directory: the version, the level, and each slide's start, offset, index's offset and number of keys
const (
	formatVersion = 1
	blockBytes    = 4 << 10
	headerBytes   = 8
	trailerBytes  = 8
)

var errChecksum = errors.New("a block does not match its checksum")

func checksum(block []byte) uint32 { return uint32(xxh3.Hash(block)) }

type file struct {
	statedir.File
	content        vfs.File
	level, entries int64
	sections       []*section
}

// section is the part of a slide that is in one file.
type section struct {
	file                       *file
	start                      int64
	offset, indexOffset, count int64
	// index is read when a list first needs it. Merges do without it, and so may run beside all else.
	index *index
}

type index struct {
	summary
	blocks []blockStart
}

type blockStart struct {
	hash   uint64
	offset int64
}

func openFile(dir *statedir.Dir, stored statedir.File) (_ *file, err error) {
	f := &file{File: stored}
	if f.content, err = dir.Open(stored); err != nil {
		return nil, f.corrupt(err)
	}
	if err := f.readDirectory(); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) readDirectory() error {
	trailer, err := f.readAt(nil, f.Size-trailerBytes, trailerBytes)
	if err != nil {
		return err
	}
	directory, err := f.block(nil, int64(binary.LittleEndian.Uint64(trailer)))
	if err != nil {
		return err
	}
	in := wire.NewReader(directory)
	if version := in.Uint(); version != formatVersion {
		return fault.Errorf(fault.StateIncompatible, "the state file %s has format %d, but this release knows %d: run the release that wrote it", f.Name, version, formatVersion)
	}
	for f.level = in.Uint(); len(in.Rest()) > 0; {
		s := &section{file: f, start: in.Int(), offset: in.Uint(), indexOffset: in.Uint(), count: in.Uint()}
		f.sections, f.entries = append(f.sections, s), f.entries+s.count
	}
	if len(f.sections) == 0 {
		in.Fail()
	}
	return f.corrupt(in.Err())
}

func (f *file) corrupt(err error) error {
	if err == nil {
		return nil
	}
	return &statedir.CorruptError{File: f.File, Err: err}
}

func (f *file) readAt(spare []byte, offset, size int64) ([]byte, error) {
	if offset < 0 || size > f.Size-offset {
		return nil, f.corrupt(wire.ErrMalformed)
	}
	data := slices.Grow(spare[:0], int(size))[:size]
	if n, err := f.content.ReadAt(data, offset); n < len(data) {
		return nil, f.corrupt(err)
	}
	return data, nil
}

// block reads the block at an offset into the memory of spare.
func (f *file) block(spare []byte, offset int64) ([]byte, error) {
	header, err := f.readAt(spare, offset, headerBytes)
	if err != nil {
		return nil, err
	}
	size, sum := binary.LittleEndian.Uint32(header), binary.LittleEndian.Uint32(header[4:])
	block, err := f.readAt(header, offset+headerBytes, int64(size))
	if err == nil && checksum(block) != sum {
		return nil, f.corrupt(errChecksum)
	}
	return block, err
}

func (f *file) newest() int64 { return f.sections[len(f.sections)-1].start }

func (f *file) close() { _ = f.content.Close() } // It was only read.

func (s *section) len() int { return int(s.count) }

func (s *section) summary(int) (*summary, error) {
	if s.index != nil {
		return &s.index.summary, nil
	}
	block, err := s.file.block(nil, s.indexOffset)
	if err != nil {
		return nil, err
	}
	in := wire.NewReader(block)
	s.index = &index{blocks: make([]blockStart, in.Count())}
	for i := range s.index.blocks {
		s.index.blocks[i] = blockStart{uint64(in.Int()), in.Uint()}
	}
	s.index.bound = in.Uint()
	err = errors.Join(in.Err(), Each(in.Rest(), func(key []byte, count int64) { s.index.head.Add(key, count) }))
	return &s.index.summary, s.file.corrupt(err)
}

func (s *section) lookUp(hash uint64, key []byte) (found int64, err error) {
	blocks := s.index.blocks
	after := sort.Search(len(blocks), func(i int) bool { return blocks[i].hash > hash })
	if after == 0 {
		return 0, nil
	}
	block, err := s.file.block(nil, blocks[after-1].offset)
	if err != nil {
		return 0, err
	}
	err = Each(block, func(other []byte, count int64) {
		if string(other) == string(key) {
			found = count
		}
	})
	return found, s.file.corrupt(err)
}

func (s *section) read() cursor {
	var block []byte
	var in wire.Reader
	offset := s.offset
	return func(through uint64, to *Table) (err error) {
		for {
			if len(in.Rest()) == 0 {
				if in.Err() != nil || offset >= s.indexOffset {
					return s.file.corrupt(in.Err())
				}
				if block, err = s.file.block(block, offset); err != nil {
					return err
				}
				in, offset = wire.NewReader(block), offset+headerBytes+int64(len(block))
			}
			next := in
			key, count := next.Bytes(), next.Uint()
			hash := xxh3.Hash(key)
			if hash > through {
				return nil
			}
			in = next
			to.add(hash, key, count)
		}
	}
}
