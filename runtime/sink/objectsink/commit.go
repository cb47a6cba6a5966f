package objectsink

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"tidemark.dev/tidemark/runtime/sink"
)

const formatVersion = 1

// commit is one link of a task's chain. It is stored as a line of JSON followed by the content of its files.
type commit struct {
	Version int `json:"version"`
	// Session is the number of the commit that began the writer's session.
	Session int64     `json:"session"`
	Mark    sink.Mark `json:"mark"`
	Files   []file    `json:"files,omitempty"`
}

// file holds a commit's rows of one output.
type file struct {
	Output  string `json:"output"`
	Size    int    `json:"size"`
	content []byte
}

func filesOf(outputs []sink.Output, rows []sink.Row) []file {
	contents := make([][]byte, len(outputs))
	for _, row := range rows {
		contents[row.Output] = append(append(contents[row.Output], row.Value...), '\n')
	}
	var files []file
	for i, content := range contents {
		if len(content) > 0 {
			files = append(files, file{Output: outputs[i].Name, Size: len(content), content: content})
		}
	}
	return files
}

func (c commit) encode() ([]byte, error) {
	c.Version = formatVersion
	header, err := json.Marshal(c)
	parts := [][]byte{header, {'\n'}}
	for _, f := range c.Files {
		parts = append(parts, f.content)
	}
	return bytes.Join(parts, nil), err
}

func decodeCommit(data []byte) (commit, error) {
	var c commit
	header, rest, _ := bytes.Cut(data, []byte{'\n'})
	err := json.Unmarshal(header, &c)
	if c.Version > formatVersion {
		return c, fmt.Errorf("it has format %d and this release reads format %d; run the release that wrote it", c.Version, formatVersion)
	}
	damaged := errors.New("it is damaged; restore it, or give the sink a new URL")
	if err != nil || c.Version != formatVersion {
		return c, damaged
	}
	for i, f := range c.Files {
		if f.Size < 0 || f.Size > len(rest) {
			return c, damaged
		}
		c.Files[i].content, rest = rest[:f.Size], rest[f.Size:]
	}
	if len(rest) > 0 {
		return c, damaged
	}
	return c, nil
}
