package expr

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/decode"
)

// evaluate returns a result's kind and bytes, or an error's text.
func evaluate(t testing.TB, text, record string) string {
	x, err := Compile(text, false)
	if err != nil {
		return "refused: " + err.Error()
	}
	var paths []string
	for _, input := range x.Inputs {
		paths = append(paths, input.Path)
	}
	decoder, err := decode.NewJSON(paths)
	if err != nil {
		return "refused: " + err.Error()
	}
	values, err := decoder.Decode([]byte(record))
	if err != nil {
		return "undecoded"
	}
	e, err := x.NewEvaluator()
	if err != nil {
		t.Fatal(err)
	}
	v, err := e.Value(values)
	switch {
	case err != nil:
		return "failed: " + err.Error()
	case v.Kind == decode.String:
		return fmt.Sprintf("%q", v.Bytes)
	case v.Kind == decode.Null:
		return "null"
	}
	return string(v.Bytes)
}

const order = `{"type":"purchase","qty":3,"price":0.1,"text":"2.55","six":"6","big":9007199254740993,"flag":"TRUE","a.b":7,"$key":1,
	"at":"2026-09-24T10:15:00+02:00","secret":"hunter2","huge":1e400,"rates":{"usd":1,"eur":1.1,"chf":2},"currency":"eur",
	"items":[{"price":19.99,"qty":2,"sku":"a"},{"price":"0.01","qty":1,"sku":"b"}]}`

var results = [][2]string{
	{`event.qty * event.price`, `0.3`},
	{`0.1 + 0.2`, `0.3`},
	{`event.price * 0.7`, `0.07`},
	{`event.big + 1`, `9007199254740994`},
	{`event.big * 1000000 + 0.000000001`, `9007199254740993000000.000000001`},
	{`decimal("12345678901234567890.123") - 0.003`, `12345678901234567890.12`},
	{`7 / 2`, `3.5`},
	{`1 / 3 * 3`, `1`},
	{`2 / 3`, `0.666666666666666666666666666667`},
	{`-7.5 % 2`, `-1.5`},
	{`-event.price`, `-0.1`},
	{`[round(0.125, 2), round(0.135, 2), round(-0.125, 2), round(-0.126, 2), round(2.5, 0)]`, `[0.12,0.14,-0.12,-0.13,2]`},
	{`event.text * event.six`, `15.3`},
	{`decimal(event.text) + event.six`, `8.55`},
	{`event.items.map(i, i.price * i.qty).sum()`, `39.99`},
	{`event.items.filter(i, i.qty > 1).map(i, i.sku)`, `["a"]`},
	{`event.items.exists_one(i, i.qty == 1)`, `true`},
	{`size(event.items) * event.price`, `0.2`},
	{`event.items[1].sku`, `"b"`},
	{`event.items[int(event.qty) - 2].sku`, `"b"`},
	{`event.rates[event.currency] * 10`, `11`},
	{`event.rates.map(k, k)`, `["chf","eur","usd"]`},
	{`event["a.b"] + event["$key"]`, `8`},
	{`event.type + "-" + string(event.qty)`, `"purchase-3"`},
	{`[event.six, event.text].join("")`, `"62.55"`},
	{`event.type.upperAscii().replace("PUR", "")`, `"CHASE"`},
	{`timestamp(event.at) - duration("1h")`, `"2026-09-24T07:15:00Z"`},
	{`[event.six == 6, 6.0 == event.six, event.six == "6.0", event.flag == true, event.type == 0, event.qty in [1, 3]]`, `[true,true,false,true,false,true]`},
	{`[event.six < 10, event.qty <= 3, event.qty > 3, event.price >= 0.1, event.type < "q"]`, `[true,true,false,true,true]`},
	{`[has(event.type), has(event.no.such), event.no.such == null, event.env != "sandbox", event.no == 0]`, `[true,false,true,true,false]`},
	{`event.no`, `null`},
	{`event.type == "refund" && event.no > 1`, `false`},

	{`event.text + event.six`, `failed: ` + string(errTwoTexts)},
	{`event.six < event.text`, `failed: ` + string(errTwoTexts)},
	{`event.qty * event.prize`, `failed: calculates with a value that is not a number; the record lacks event.prize`},
	{`event.qty / 0`, `failed: divides by zero`},
	{`event.huge + 1`, `failed: ` + string(errHuge)},
	{`timestamp(event.secret)`, `failed: ` + string(errType)},
	{`event.rates[event.secret]`, `failed: ` + string(errType)},
	{`double(event.price)`, `failed: ` + string(errType)},
	{`event.rates`, `failed: ` + string(errResult)},

	{`type == "purchase" && qty > 1`, `refused: line 1, column 23: undeclared reference to 'qty'; a field is written event.NAME, and text is put in quotes`},
	{`"a" in event`, `refused: event must be followed by a fixed name, as in event.type or event["a-b"]`},
	{`event.items.all(event, event.qty > 0)`, `refused: a loop cannot call its variable event`},
	{`{"a": 1, "b": 2}.map(k, k)`, `refused: a loop over a map that is written out has no fixed order; use a list`},
	{`event.type.replace("", event.type)`, `refused: replace can only insert text that is written in the expression`},
}

func TestResults(t *testing.T) {
	for _, c := range results {
		if got := evaluate(t, c[0], order); got != c[1] {
			t.Errorf("%s\n got %s\nwant %s", c[0], got, c[1])
		}
	}
}

func TestCostIsLimited(t *testing.T) {
	list := func(n int) string { return `{"l":[` + strings.Repeat("1,", n-1) + `1]}` }
	for _, c := range [][3]string{
		{`event.l.map(x, x * 2).sum()`, list(2000), `4000`},
		{`event.l.all(x, event.l.all(y, x == y))`, list(2000), `failed: ` + string(errCost)},
		{`event.l.all(x, !(2 in event.l))`, list(2000), `failed: ` + string(errCost)},
	} {
		if got := evaluate(t, c[0], c[1]); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[0], got, c[2])
		}
	}
}

func TestConditionMustBeBoolean(t *testing.T) {
	if _, err := Compile(`"purchase"`, true); err == nil || !strings.Contains(err.Error(), "not true or false") {
		t.Errorf("got %v", err)
	}
}

func TestAmbiguousCellBlocksEvenIfTheResultIsKnown(t *testing.T) {
	x, err := Compile(`event.price != 0`, true)
	if err != nil {
		t.Fatal(err)
	}
	e, err := x.NewEvaluator()
	if err != nil {
		t.Fatal(err)
	}
	cell := func(text string) []decode.Value {
		return []decode.Value{{Kind: decode.String, Cell: decode.AnyCell, Bytes: []byte(text)}}
	}
	if _, err := e.Holds(cell("1,234")); !errors.As(err, new(*decode.Blocked)) {
		t.Errorf("1,234: got %v", err)
	}
	if holds, err := e.Holds(cell("0,00")); holds || err != nil {
		t.Errorf("0,00: got %t, %v", holds, err)
	}
}

func FuzzEvaluate(f *testing.F) {
	for _, c := range results {
		f.Add(c[0], order)
	}
	f.Fuzz(func(t *testing.T, text, record string) {
		if first, again := evaluate(t, text, record), evaluate(t, text, record); first != again {
			t.Errorf("%s and then %s", first, again)
		}
	})
}
