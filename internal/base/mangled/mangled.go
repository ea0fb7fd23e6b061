// Package mangled reads C++ symbols, in bounded time and memory.
package mangled

import "github.com/ianlancetaylor/demangle"

// Longest bounds the demangler, which recurses once for each level of a name and takes quadratic time.
// The longest kernel names in real recordings have 2,000 bytes; the worst of 8,192 take about half a second.
const Longest = 8 << 10

// Demangle is the only way to the demangler. It returns a symbol that it cannot read, or that is too long, as it is.
// The result is cut at 2^lengthPower bytes, since a short symbol can stand for an exponentially long name.
func Demangle(symbol string, lengthPower int, options ...demangle.Option) (name string) {
	if len(symbol) > Longest {
		return symbol
	}
	defer func() {
		if recover() != nil {
			name = symbol
		}
	}()
	return demangle.Filter(symbol, append(options, demangle.MaxLength(lengthPower))...)
}
