package filerun

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"tidemark.dev/tidemark/runtime/sink"
)

// outputs appends rows to one JSON Lines file for each output.
type outputs []*output

// aheadBytes is how much a file grows before the disk is set to work on it. A checkpoint then has little to wait for.
const aheadBytes = 32 << 20

type output struct {
	file   *os.File
	writer *bufio.Writer
	// size counts what is buffered too, and started is the size when the disk was last set to work.
	size, started int64

	// syncing guards failed, which is kept because the kernel reports a lost write only once.
	syncing sync.Mutex
	failed  error
}

// syncAndUnlock needs syncing to be locked.
func (o *output) syncAndUnlock() error {
	defer o.syncing.Unlock()
	o.failed = cmp.Or(o.failed, o.file.Sync())
	return o.failed
}

func outputPath(dir string, o sink.Output) string { return filepath.Join(dir, o.Name+".jsonl") }

// openOutputs cuts each file back to its size at a checkpoint. What followed is then written again, the same.
// What follows a finished run is a recount's, and stays.
func openOutputs(dir string, kinds []sink.Output, sizes []int64, finished bool) (files outputs, err error) {
	for i, kind := range kinds {
		file, err := os.OpenFile(outputPath(dir, kind), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
		if err != nil {
			return files, err
		}
		files = append(files, &output{file: file, writer: bufio.NewWriterSize(file, 256<<10), size: sizes[i]})
		info, err := file.Stat()
		if err != nil {
			return files, err
		} else if info.Size() < sizes[i] {
			return files, fmt.Errorf("%s has been shortened or removed since the run wrote it; delete %s to start again", file.Name(), dir)
		} else if info.Size() > sizes[i] && !finished {
			if err := file.Truncate(sizes[i]); err != nil {
				return files, err
			}
		}
	}
	return files, nil
}

func (files outputs) write(rows []sink.Row) error {
	for _, row := range rows {
		o := files[row.Output]
		// Only whole lines go to the file, so that one who reads along, or after a kill, sees no torn line.
		if len(row.Value) >= o.writer.Available() {
			if err := o.writer.Flush(); err != nil {
				return err
			}
		}
		if _, err := o.writer.Write(append(append(o.writer.AvailableBuffer(), row.Value...), '\n')); err != nil {
			return err
		}
		if o.size += int64(len(row.Value)) + 1; o.size-o.started >= aheadBytes && o.syncing.TryLock() {
			o.started = o.size
			go func() { _ = o.syncAndUnlock() }() // The next checkpoint returns the error.
		}
	}
	return nil
}

// flush returns the files' sizes.
func (files outputs) flush() (sizes []int64, err error) {
	for _, o := range files {
		sizes, err = append(sizes, o.size), errors.Join(err, o.writer.Flush())
	}
	return sizes, err
}

func (files outputs) sync() (err error) {
	for _, o := range files {
		o.syncing.Lock()
		err = errors.Join(err, o.syncAndUnlock())
	}
	return err
}

func (files outputs) close() {
	for _, o := range files {
		_ = o.file.Close() // All that counts has been synced.
	}
}
