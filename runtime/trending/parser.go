package trending

import (
	"bytes"
	"errors"
	"unicode/utf8"

	"github.com/go-faster/jx"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// fieldKey is the place of the key among an event's values.
const fieldKey = 0

// These keep a list and a post that is too late within a row, however much escaping their keys need.
const (
	maxKeyBytes = 256
	maxKeys     = 256
)

var (
	errLongKey  = errors.New("has a key of more than 256 bytes")
	errManyKeys = errors.New("has more than 256 different keys")
	errShape    = errors.New("is not a string, a number or a list of them")
	errEncoding = errors.New("has a key that is not UTF-8")
)

type parser struct {
	*Rules
	reader *event.Reader
	list   jx.Decoder
	folder cases.Caser
	// keys are those of the post being read, as post.keys has them.
	keys            []byte
	count           int
	element, folded []byte
}

// NewParser implements engine.Workload.
func (r *Rules) NewParser(format decode.Format) (engine.Parser, error) {
	reader, err := r.events.NewReader(format)
	p := &parser{Rules: r, reader: reader, folder: cases.Fold()}
	return &verdict.Parser{Events: reader, KeepRaw: r.keepRaw, AppendEvent: p.appendPost}, err
}

// appendPost appends what post.read reads, or rejects the event.
func (p *parser) appendPost(dst []byte, e *event.Event) ([]byte, error) {
	if cause := p.readKeys(e.Values[fieldKey]); cause != nil {
		return nil, p.reader.Reject(fieldKey, cause)
	}
	var delay int64
	if e.Proposal.Time != engine.None {
		delay = e.Arrival - e.Time
	}
	return append(verdict.AppendID(wire.AppendInt(wire.AppendInt(dst, e.Time), delay), e.ID), p.keys...), nil
}

func (p *parser) readKeys(v decode.Value) error {
	p.keys, p.count = p.keys[:0], 0
	if v.Kind != decode.Composite {
		return p.addKey(v)
	}
	p.list.ResetBytes(v.Bytes)
	elements, err := p.list.ArrIter()
	if err != nil {
		return errShape
	}
	for elements.Next() {
		var element decode.Value
		switch p.list.Next() {
		case jx.String:
			p.element, err = p.list.StrAppend(p.element[:0])
			element = decode.Value{Kind: decode.String, Bytes: p.element}
		case jx.Number:
			element.Kind = decode.Number
			element.Bytes, err = p.list.Num()
		default:
			err = p.list.Null()
		}
		if err != nil {
			return errShape
		}
		if err := p.addKey(element); err != nil {
			return err
		}
	}
	return nil
}

// addKey adds a key unless it is null or empty, or the post has it already.
func (p *parser) addKey(v decode.Value) error {
	if v.Absent() {
		return nil
	} else if v.Kind == decode.Bool {
		return errShape
	}
	key, err := v.Text()
	if err != nil || len(key) == 0 {
		return err
	} else if !utf8.Valid(key) {
		return errEncoding
	}
	// The limit holds for both spellings, so that no time goes into respelling a huge key.
	if len(key) <= maxKeyBytes {
		key = p.respell(key)
	}
	if len(key) > maxKeyBytes {
		return errLongKey
	}
	for other := range eachKey(p.keys) {
		if bytes.Equal(key, other) {
			return nil
		}
	}
	if p.count++; p.count > maxKeys {
		return errManyKeys
	}
	p.keys = wire.AppendBytes(p.keys, key)
	return nil
}

// respell returns the spelling that stands for all those of the same key.
func (p *parser) respell(key []byte) []byte {
	if !p.spelling.FoldCase {
		return p.normalize(key)
	}
	p.folded = p.folded[:0]
	for _, c := range key {
		if c >= utf8.RuneSelf {
			// Normalizing can bring out a capital, and folding can undo a composition.
			return p.normalize(p.folder.Bytes(p.normalize(key)))
		} else if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		p.folded = append(p.folded, c)
	}
	return p.folded
}

func (p *parser) normalize(key []byte) []byte {
	switch p.spelling.Normalization {
	case v1alpha1.NormalizationNFC:
		return norm.NFC.Bytes(key)
	case v1alpha1.NormalizationNFKC:
		return norm.NFKC.Bytes(key)
	default:
		return key
	}
}
