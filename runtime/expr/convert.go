package expr

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"tidemark.dev/tidemark/runtime/decode"
)

const (
	errResult   failure = "gives something other than text, a number, a boolean, a time, null or a flat list of those"
	errLong     failure = "gives more than 1 MiB"
	errRepeated failure = "reads an object that repeats a key"
)

func toCEL(v decode.Value) ref.Val {
	switch v.Kind {
	case decode.String:
		return types.String(v.Bytes)
	case decode.Number:
		return parseNumber(v.Bytes)
	case decode.Bool:
		return types.Bool(v.Bytes[0] == 't')
	case decode.Composite:
		value, err := fromJSON(jx.DecodeBytes(v.Bytes))
		if err != nil {
			return types.WrapErr(err)
		}
		return value
	default:
		return types.NullValue
	}
}

// object is a map that loops visit in the order of its keys, so that every reader gets the same result.
type object struct {
	traits.Mapper
	members map[ref.Val]ref.Val
}

func (o object) Iterator() traits.Iterator {
	keys := slices.SortedFunc(maps.Keys(o.members), func(a, b ref.Val) int { return int(a.(types.String).Compare(b).(types.Int)) })
	return types.NewRefValList(types.DefaultTypeAdapter, keys).Iterator()
}

func fromJSON(d *jx.Decoder) (ref.Val, error) {
	switch d.Next() {
	case jx.Object:
		members := map[ref.Val]ref.Val{}
		err := d.Obj(func(d *jx.Decoder, key string) error {
			value, err := fromJSON(d)
			if earlier, ok := members[types.String(key)]; ok && err == nil && earlier.Equal(value) != types.True {
				return errRepeated
			}
			members[types.String(key)] = value
			return err
		})
		return object{types.NewRefValMap(types.DefaultTypeAdapter, members), members}, err
	case jx.Array:
		var elements []ref.Val
		err := d.Arr(func(d *jx.Decoder) error {
			value, err := fromJSON(d)
			elements = append(elements, value)
			return err
		})
		return types.NewRefValList(types.DefaultTypeAdapter, elements), err
	case jx.String:
		text, err := d.Str()
		return types.String(text), err
	case jx.Number:
		text, err := d.Num()
		return parseNumber(text), err
	case jx.Bool:
		holds, err := d.Bool()
		return types.Bool(holds), err
	default:
		return types.NullValue, d.Null()
	}
}

// fromCEL returns a result with its bytes appended to dst.
func fromCEL(dst []byte, v ref.Val) (decode.Value, error) {
	switch v := asNumber(v).(type) {
	case types.String:
		return decode.Value{Kind: decode.String, Bytes: append(dst, v...)}, nil
	case number:
		return decode.Value{Kind: decode.Number, Bytes: append(dst, v.text()...)}, nil
	case types.Bool:
		return decode.Value{Kind: decode.Bool, Bytes: strconv.AppendBool(dst, bool(v))}, nil
	case types.Timestamp:
		return decode.Value{Kind: decode.String, Bytes: v.UTC().AppendFormat(dst, time.RFC3339Nano)}, nil
	case types.Null:
		return decode.Value{Kind: decode.Null, Bytes: dst}, nil
	case traits.Lister:
		return fromList(dst, v)
	}
	return decode.Value{}, errResult
}

func fromList(dst []byte, list traits.Lister) (decode.Value, error) {
	var w jx.Encoder
	w.SetBytes(dst)
	w.ArrStart()
	for each := list.Iterator(); each.HasNext() == types.True; {
		element, err := fromCEL(nil, each.Next())
		switch {
		case err != nil || element.Kind == decode.Composite:
			return decode.Value{}, errResult
		case len(w.Bytes()) > decode.MaxRecordBytes:
			return decode.Value{}, errLong
		case element.Kind == decode.String:
			w.ByteStr(element.Bytes)
		case element.Kind == decode.Null:
			w.Null()
		default:
			w.Raw(element.Bytes)
		}
	}
	w.ArrEnd()
	return decode.Value{Kind: decode.Composite, Bytes: w.Bytes()}, nil
}
