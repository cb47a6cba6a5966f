package checkpoint

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/wire"
)

const (
	manifestVersion = 1
	checksumBytes   = 8
)

// Owner is who writes a chain.
type Owner struct {
	// Name differs between any two claims.
	Name string `json:"name"`
	// Generation and then Serial, that of the configuration, order owners: a lesser one cannot claim.
	Generation int64 `json:"generation"`
	Serial     int64 `json:"serial"`
}

// Manifest is one checkpoint.
type Manifest struct {
	Sequence int64 `json:"sequence"`
	// Epoch is the Sequence of its owner's claim.
	Epoch int64           `json:"epoch"`
	Owner Owner           `json:"owner"`
	Time  time.Time       `json:"time"`
	Files []statedir.File `json:"files,omitempty"`
	State []byte          `json:"-"`
}

// Bytes returns the size of the state and its files.
func (m *Manifest) Bytes() int64 {
	size := int64(len(m.State))
	for _, f := range m.Files {
		size += f.Size
	}
	return size
}

// Encode returns the stored form: the version, the fields as JSON, the state, and a checksum of all three.
func (m *Manifest) Encode() []byte {
	fields, err := json.Marshal(m)
	if err != nil {
		panic(err) // The type holds nothing that JSON cannot.
	}
	data := append(wire.AppendBytes(wire.AppendUint(nil, manifestVersion), fields), m.State...)
	return binary.BigEndian.AppendUint64(data, xxh3.Hash(data))
}

// Decode reads what Encode wrote.
func Decode(data []byte) (Manifest, error) {
	body := data[:max(0, len(data)-checksumBytes)]
	if len(body) == 0 || binary.BigEndian.Uint64(data[len(body):]) != xxh3.Hash(body) {
		return Manifest{}, &fault.Error{Reason: fault.CheckpointCorrupt, Err: errors.New("its content does not match its checksum")}
	}
	r := wire.NewReader(body)
	if version := r.Uint(); version != manifestVersion {
		return Manifest{}, fault.Errorf(fault.StateIncompatible, "it has format %d, but this release knows %d: run the release that wrote it", version, manifestVersion)
	}
	var m Manifest
	if err := json.Unmarshal(r.Bytes(), &m); err != nil {
		return Manifest{}, &fault.Error{Reason: fault.CheckpointCorrupt, Err: err}
	}
	if len(r.Rest()) > 0 {
		m.State = r.Rest()
	}
	return m, nil
}
