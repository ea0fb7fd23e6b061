package symtab

import (
	"debug/elf"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/base/need"
)

func TestFindAgreesWithAPlainSearchOfAllSymbols(t *testing.T) {
	file, err := elf.Open("/usr/lib/x86_64-linux-gnu/libstdc++.so.6")
	need.That(t, err == nil, "libstdc++")
	defer func() { _ = file.Close() }()
	symbols, _ := file.DynamicSymbols()
	symbols = slices.DeleteFunc(symbols, func(s elf.Symbol) bool {
		return elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Section == elf.SHN_UNDEF
	})
	text := file.Section(".text")
	rapid.Check(t, func(t *rapid.T) {
		addresses := rapid.SliceOfN(rapid.Uint64Range(text.Addr, text.Addr+text.Size), 1, 20).Draw(t, "addresses")
		slices.Sort(addresses)
		for i, got := range Find(addresses, file) {
			covers := func(s elf.Symbol) bool { return addresses[i]-s.Value < s.Size }
			isGot := func(s elf.Symbol) bool { return covers(s) && got == Function{s.Value, s.Size, s.Name} }
			if slices.ContainsFunc(symbols, covers) != slices.ContainsFunc(symbols, isGot) {
				t.Fatalf("%#x is taken to be in %+v", addresses[i], got)
			}
		}
	})
}
