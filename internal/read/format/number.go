package format

import "math"

// Whole reads a plain run of digits.
func Whole(text []byte) (int64, bool) {
	if len(text) == 0 || len(text) > 19 {
		return 0, false
	}
	var n uint64
	for _, c := range text {
		c -= '0'
		if c > 9 {
			return 0, false
		}
		n = n*10 + uint64(c)
	}
	return int64(n), n <= math.MaxInt64
}

// Decimal reads a number such as 12.5, 12,5 or 1.25E+1 times 10^shift, rounded to the nearest integer.
// It does not go through float64, which holds Unix microseconds only to 250 ns.
// unwritten is how many of the result's last digits the text does not give.
func Decimal(text []byte, shift int) (n int64, unwritten int, ok bool) {
	negative := len(text) > 0 && text[0] == '-'
	if negative {
		text = text[1:]
	}
	var digits uint64
	seen := false
	inFraction := false
	for i, c := range text {
		switch {
		case '0' <= c && c <= '9':
			seen = true
			if digits < 1e18 {
				digits = digits*10 + uint64(c-'0')
				if inFraction {
					shift--
				}
			} else if !inFraction {
				shift++
			}
			continue
		case (c == '.' || c == ',') && !inFraction:
			inFraction = true
			continue
		case c != 'e' && c != 'E':
			return 0, 0, false
		}
		exponent, isNumber := signed(text[i+1:])
		if !isNumber {
			return 0, 0, false
		}
		shift += exponent
		break
	}
	n, ok = scale(digits, shift)
	if negative {
		n = -n
	}
	return n, max(shift, 0), ok && seen
}

func signed(text []byte) (int, bool) {
	sign := 1
	if len(text) > 0 && (text[0] == '+' || text[0] == '-') {
		if text[0] == '-' {
			sign = -1
		}
		text = text[1:]
	}
	n, ok := Whole(text)
	return sign * int(n), ok && n < 1000
}

func scale(digits uint64, shift int) (int64, bool) {
	for ; shift > 0; shift-- {
		if digits > math.MaxInt64/10 {
			return 0, false
		}
		digits *= 10
	}
	for ; shift < -1 && digits > 0; shift++ {
		digits /= 10
	}
	if shift < 0 {
		digits = (digits + 5) / 10
	}
	return int64(digits), digits <= math.MaxInt64
}
