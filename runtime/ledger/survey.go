package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/files"
	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/store"
)

// file is an input file, cut into blocks that can be read apart from each other.
type file struct {
	// Name is its key in the input's store.
	Name   string        `json:"name"`
	Table  *decode.Table `json:"table,omitempty"`
	Blocks []block       `json:"blocks"`
}

// block is some whole records.
type block struct {
	// Copy is the key in the output of the object that holds the block. It is empty if the block is read in place,
	// which is not possible in a compressed file, say.
	Copy   string `json:"copy,omitempty"`
	Offset int64  `json:"offset"`
	Size   int64  `json:"size"`
	// First is the number of its first row.
	First int64  `json:"first"`
	Hash  uint64 `json:"hash"`
}

func (j *Job) missing(side match.Side, what string) error {
	return fault.Errorf(InputMissing, "the %s ledger, %s, %s", side, j.Inputs[side].Name, what)
}

// list returns the keys of a ledger's files. As in Hadoop, names that start with _ or . are not data.
func (j *Job) list(ctx context.Context, side match.Side) ([]string, error) {
	input, prefix := j.Inputs[side], ""
	if input.Path != "" {
		prefix = input.Path + "/"
		if _, err := input.Store.Stat(ctx, input.Path); err == nil && input.Marker != "" {
			return nil, fault.Errorf(fault.InvalidSpec, "spec.%s.marker needs a directory, but %s is a file", side, input.Name)
		} else if !errors.Is(err, store.ErrNotFound) {
			return []string{input.Path}, err
		}
	}
	// The marker is looked for first, so that the listing is no older.
	if input.Marker != "" {
		if _, err := input.Store.Stat(ctx, prefix+input.Marker); errors.Is(err, store.ErrNotFound) {
			return nil, j.missing(side, "lacks its marker "+input.Marker)
		} else if err != nil {
			return nil, err
		}
	}
	keys, err := input.Store.List(ctx, prefix)
	keys = slices.DeleteFunc(keys, func(key string) bool {
		below := "/" + strings.TrimPrefix(key, prefix)
		return key == prefix+input.Marker || strings.Contains(below, "/_") || strings.Contains(below, "/.")
	})
	if err == nil && len(keys) == 0 {
		err = j.missing(side, "is missing")
	}
	return keys, err
}

// survey cuts every input file into blocks. Each file is a unit, whose receipt holds for one version of it.
func (j *Job) survey(ctx context.Context) (surveyed [2][]file, err error) {
	type object struct {
		side match.Side
		key  string
		size int64
	}
	var objects []object
	// A receipt may refer to copies, so one that is older than a resumable run is left to be cleaned up.
	period := j.Now().Truncate(resumableFor).UnixMicro()
	u := units[file]{job: j, stage: v1alpha1.LedgerPlan, prefix: fmt.Sprintf("%s%s%d/", j.dayDir(), surveyDir, period)}
	for _, side := range match.Sides {
		keys, err := j.list(ctx, side)
		if err != nil {
			return surveyed, err
		}
		for _, key := range keys {
			input := j.Inputs[side]
			info, err := input.Store.Stat(ctx, key)
			if err != nil {
				return surveyed, err
			}
			objects = append(objects, object{side, key, info.Size})
			u.keys = append(u.keys, u.prefix+fingerprint(side, input.Name, input.Format, key, info)+".json")
		}
	}
	err = u.finish(ctx, whole, func() func(context.Context, int) (file, error) {
		return func(ctx context.Context, unit int) (file, error) {
			o := objects[unit]
			s := surveyor{job: j, side: o.side, copies: u.prefix, file: file{Name: o.key}}
			err := s.cut(&objectReader{ctx: ctx, store: j.Inputs[o.side].Store, key: o.key, size: o.size})
			return s.file, err
		}
	})
	if err != nil {
		return surveyed, err
	}
	receipts, err := u.receipts(ctx)
	for i, receipt := range receipts {
		surveyed[objects[i].side] = append(surveyed[objects[i].side], receipt)
	}
	return surveyed, err
}

// surveyor cuts one file.
type surveyor struct {
	job  *Job
	side match.Side
	file file
	// inPlace says that the file holds its blocks as they are read.
	inPlace bool
	// pending are the copies that are still to be stored, as the object copy below the prefix copies.
	pending      []byte
	copies, copy string
}

func (s *surveyor) cut(source *objectReader) error {
	defer source.close()
	rules, err := Rules(s.side, s.job.Inputs[s.side].Format)
	if err != nil {
		return err
	}
	options := rules.Files()
	options.Wanted = nil // Bronze keeps every column.
	f, err := files.New(s.file.Name, source, options)
	if err != nil {
		return source.blame(s.side, err)
	}
	defer f.Close()
	var b files.Block
	for ended := false; !ended; {
		start, lineBased := f.Offset()
		err := f.Next(&b, int(s.job.sizes.orDefault().Block))
		if ended = errors.Is(err, io.EOF); err != nil && !ended {
			return source.blame(s.side, err)
		}
		if !hasRecords(&b) {
			continue
		}
		end, _ := f.Offset()
		verbatim := lineBased && start >= 0 && end-start == int64(len(b.Data))
		if len(s.file.Blocks) == 0 && verbatim {
			stored := make([]byte, len(b.Data))
			if _, err := source.ReadAt(stored, start); err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			s.inPlace = bytes.Equal(stored, b.Data)
		}
		s.file.Table = b.Table()
		if s.inPlace && verbatim {
			s.file.Blocks = append(s.file.Blocks, block{Offset: start, Size: end - start, First: b.First, Hash: xxh3.Hash(b.Data)})
		} else if err := s.keepCopy(source.ctx, &b); err != nil {
			return err
		}
	}
	return s.storeCopies(source.ctx)
}

func hasRecords(b *files.Block) bool {
	for range b.Records() {
		return true
	}
	return false
}

func (s *surveyor) keepCopy(ctx context.Context, b *files.Block) error {
	start := len(s.pending)
	if start == 0 {
		s.copy = path.Join(s.copies, rand.Text())
	}
	s.pending = b.Pack(s.pending)
	packed := s.pending[start:]
	s.file.Blocks = append(s.file.Blocks, block{Copy: s.copy, Offset: int64(start), Size: int64(len(packed)), First: b.First, Hash: xxh3.Hash(packed)})
	if int64(len(s.pending)) < s.job.sizes.orDefault().MaxUnit {
		return nil
	}
	return s.storeCopies(ctx)
}

func (s *surveyor) storeCopies(ctx context.Context) error {
	if len(s.pending) == 0 {
		return nil
	}
	defer func() { s.pending = s.pending[:0] }()
	return s.job.Output.Put(ctx, s.copy, bytes.NewReader(s.pending))
}

// objectReader reads an object as a stream, and in parts.
type objectReader struct {
	ctx    context.Context
	store  store.Ranged
	key    string
	size   int64
	stream io.ReadCloser
	// failure is the store's last error, as opposed to one in the content.
	failure error
}

func (o *objectReader) Size() int64 { return o.size }

func (o *objectReader) Read(p []byte) (n int, err error) {
	if err = o.ctx.Err(); err == nil && o.stream == nil {
		o.stream, err = o.store.Get(o.ctx, o.key)
	}
	if err == nil {
		n, err = o.stream.Read(p)
	}
	if err != nil && err != io.EOF { //nolint:errorlint // Only a bare EOF ends a reader.
		o.failure = err
	}
	return n, err
}

func (o *objectReader) ReadAt(p []byte, offset int64) (n int, err error) {
	if n = int(min(int64(len(p)), o.size-offset)); n <= 0 {
		return 0, io.EOF
	}
	part, err := o.store.GetRange(o.ctx, o.key, offset, int64(n))
	if err == nil {
		n, err = io.ReadFull(part, p[:n])
		err = errors.Join(err, part.Close())
	}
	if err != nil {
		o.failure = err
		return 0, err
	}
	if n < len(p) {
		err = io.EOF
	}
	return n, err
}

func (o *objectReader) close() {
	if o.stream != nil {
		_ = o.stream.Close() // It was only read.
	}
}

// blame makes a fault of an error that trying again will not mend.
func (o *objectReader) blame(side match.Side, err error) error {
	if o.failure != nil {
		return o.failure
	}
	return fault.Errorf(InputUnreadable, "the %s ledger: %w", side, err)
}
