package event

import (
	"encoding/base64"
	"encoding/json"
	"errors"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/money"
)

var errBase64 = errors.New("is neither Base64 of an integer nor an object of scale and value, as input.amount.encoding says")

// Amount reads a value as money, by input.amount.
func (r *Rules) Amount(v decode.Value) (money.Amount, error) {
	format := r.spec.Input.Amount
	switch {
	case format == nil:
		return v.ScaledAmount(0)
	case format.Encoding != v1alpha1.AmountBase64 || v.Absent():
		return v.ScaledAmount(int(format.Scale))
	}
	// Debezium writes a column without a fixed scale as an object.
	var number struct {
		Scale *int32 `json:"scale"`
		Value []byte `json:"value"`
	}
	err := errBase64
	switch v.Kind {
	case decode.String:
		number.Scale = &format.Scale
		number.Value, err = base64.StdEncoding.AppendDecode(nil, v.Bytes)
	case decode.Composite:
		err = json.Unmarshal(v.Bytes, &number)
	}
	if err != nil || number.Scale == nil || len(number.Value) == 0 || len(number.Value) > decode.MaxUnscaledBytes {
		return money.Amount{}, errBase64
	}
	return money.ParseScaled(decode.Unscaled(number.Value).Append(nil, 10), int(*number.Scale))
}
