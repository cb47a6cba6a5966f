package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	// tempDir is the directory in a Dir's root that holds unfinished files.
	tempDir = ".tidemark-tmp"
	// staleAfter is the age at which a leftover can no longer belong to a live writer.
	staleAfter = time.Hour

	// The umask narrows these. Pods that share a volume often share only a group.
	dirMode  = 0o777
	fileMode = 0o666
)

// datedName returns a name that nobody else uses, and from which stale tells its age.
func datedName() string { return fmt.Sprintf("%d-%s", time.Now().Unix(), rand.Text()) }

func stale(name string) bool {
	date, _, _ := strings.Cut(name, "-")
	seconds, err := strconv.ParseInt(date, 10, 64)
	return err == nil && time.Since(time.Unix(seconds, 0)) > staleAfter
}

// tempName returns an unused path on the store's file system.
func (d *Dir) tempName() (string, error) {
	dir := d.path(tempDir)
	if err := makeDurableDir(dir); err != nil {
		return "", err
	}
	if last := d.swept.Load(); time.Since(time.Unix(last, 0)) > staleAfter && d.swept.CompareAndSwap(last, time.Now().Unix()) {
		sweep(dir)
	}
	return filepath.Join(dir, datedName()), nil
}

// sweep removes what dead writers left. A fresh link has an old modification time and a slow write has an
// old name, so both must be old. A failure only costs space until the next sweep.
func sweep(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && stale(entry.Name()) && time.Since(info.ModTime()) > staleAfter {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func makeDurableDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, dirMode); err != nil {
		return err
	}
	return syncPath(parent)
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// openFile returns ErrNotFound for a directory too.
func openFile(name string) (*os.File, error) {
	file, err := os.Open(name)
	if absent(err) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = ErrNotFound
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func writeFile(name string, content io.Reader) error {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	if _, err = io.Copy(file, content); err == nil {
		err = file.Sync()
	}
	return errors.Join(err, file.Close())
}

func linkOrCopy(from, to string) error {
	file, err := openFile(from)
	if err != nil {
		return fmt.Errorf("read %s: %w", from, err)
	}
	// A hard link to a symbolic link would not hold the content.
	if info, unknown := os.Lstat(from); unknown == nil && info.Mode().IsRegular() && os.Link(from, to) == nil {
		err = syncPath(to)
	} else {
		err = writeFile(to, file)
	}
	return errors.Join(err, file.Close())
}

func linkIfAbsent(temp, name string) error {
	err := os.Link(temp, name)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	// NFS answers a repeated request for a link with "exists".
	ours, errOurs := os.Stat(temp)
	theirs, errTheirs := os.Stat(name)
	if errOurs == nil && errTheirs == nil && os.SameFile(ours, theirs) {
		return nil
	}
	return ErrExists
}

func syncPath(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
