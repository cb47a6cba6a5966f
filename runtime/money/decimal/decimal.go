// Package decimal takes decimal notation apart, exactly and in linear time.
// Amounts, epoch times and numeric IDs all read their digits through it.
package decimal

// maxExponent is where exponents saturate: far beyond the length of any text
// that is parsed, so no run of zeros can bring a saturated number back in range.
const maxExponent = 1 << 40

// Number is ±0.d₀d₁d₂… × 10^Point, where the digits are Head followed by Tail.
// The first and the last digit are not 0. Zero is the zero Number.
type Number struct {
	Head, Tail []byte
	Point      int64
	Negative   bool
}

// Parse sets n to text, which it keeps slices of, and reports whether text is a
// number: JSON's grammar, with a leading +, leading zeros, ".5" and "5." allowed.
func (n *Number) Parse(text []byte) bool {
	negative, rest := cutSign(text)
	head, rest := cutDigits(rest)
	var tail []byte
	if len(rest) > 0 && rest[0] == '.' {
		tail, rest = cutDigits(rest[1:])
	}
	if len(head)+len(tail) == 0 {
		return false
	}
	var point int64
	if len(rest) > 0 {
		var ok bool
		if point, ok = exponent(rest); !ok {
			return false
		}
	}

	head = trimLeadingZeros(head)
	point += int64(len(head))
	if len(head) == 0 {
		significant := trimLeadingZeros(tail)
		point -= int64(len(tail) - len(significant))
		tail = significant
	}
	if tail = trimTrailingZeros(tail); len(tail) == 0 {
		if head = trimTrailingZeros(head); len(head) == 0 {
			point, negative = 0, false
		}
	}
	n.Head, n.Tail, n.Point, n.Negative = head, tail, point, negative
	return true
}

// Len is the number of significant digits.
func (n *Number) Len() int64 { return int64(len(n.Head) + len(n.Tail)) }

// Digits reads the at most 19 digits from position from up to position to as an
// integer. Positions before the first digit and after the last hold 0.
func (n *Number) Digits(from, to int64) uint64 {
	var v uint64
	head := int64(len(n.Head))
	i := max(from, 0)
	for end := min(to, head); i < end; i++ {
		v = v*10 + uint64(n.Head[i]-'0')
	}
	for end := min(to, n.Len()); i < end; i++ {
		v = v*10 + uint64(n.Tail[i-head]-'0')
	}
	return v * powersOfTen[max(to-i, 0)]
}

var powersOfTen = [...]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9,
	1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
}

// AppendPlain appends the shortest notation without an exponent. That takes
// Point bytes or so, which the caller must have bounded.
func (n *Number) AppendPlain(dst []byte) []byte {
	if n.Negative {
		dst = append(dst, '-')
	}
	for i := min(n.Point-1, 0); i < max(n.Point, n.Len()); i++ {
		if i == n.Point {
			dst = append(dst, '.')
		}
		dst = append(dst, '0'+byte(n.Digits(i, i+1)))
	}
	return dst
}

func exponent(text []byte) (e int64, ok bool) {
	if text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	negative, rest := cutSign(text[1:])
	digits, rest := cutDigits(rest)
	for _, c := range digits {
		e = min(e*10+int64(c-'0'), maxExponent)
	}
	if negative {
		e = -e
	}
	return e, len(digits) > 0 && len(rest) == 0
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}

func trimLeadingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[0] == '0' {
		digits = digits[1:]
	}
	return digits
}

func trimTrailingZeros(digits []byte) []byte {
	for len(digits) > 0 && digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	return digits
}
