package unwind

import (
	"bytes"
	"debug/elf"
	"os"
	"testing"

	"github.com/go-delve/delve/pkg/dwarf/frame"
	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/base/need"
)

func read(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	need.That(t, err == nil, path)
	return data
}

func TestIndexFindsEveryFunction(t *testing.T) {
	contents := bytes.NewReader(read(t, "/usr/lib/x86_64-linux-gnu/libc.so.6"))
	file, _ := elf.NewFile(contents)
	section, _ := file.Section(".eh_frame").Data()
	functions, _ := frame.Parse(section, le, 0, 8, file.Section(".eh_frame").Addr)
	image, err := Open(contents)
	if err != nil || len(functions) < 1000 || image.index.count == 0 {
		t.Fatalf("%d functions: %v", len(functions), err)
	}
	for _, f := range functions {
		for _, address := range []uint64{f.Begin(), f.End() - 1} {
			if start, _ := image.Function(address); start != f.Begin() || image.row(address) == nil {
				t.Fatalf("%#x is in the function at %#x, but the index says %#x", address, f.Begin(), start)
			}
		}
	}
}

func TestRuleOfAPLT(t *testing.T) {
	// rsp + 8, and 8 more from the twelfth byte of each entry of sixteen.
	const rule = "\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22"
	for pc, want := range map[uint64]uint64{0x1020: 108, 0x102a: 108, 0x102b: 116} {
		var registers Registers
		registers.Set(RSP, 100)
		registers.Set(RIP, pc)
		if got, _ := evaluate(rule, nil, &registers, &Copy{}); got != want {
			t.Errorf("at %#x it gives %d, want %d", pc, got, want)
		}
	}
}

type oneImage struct{ *Image }

func (o oneImage) Find(pc uint64) (*Image, uint64, bool) { return o.Image, pc, pc < 1<<16 }

func TestWalksEndWhateverFileAndStackHold(t *testing.T) {
	whole := read(t, "/usr/bin/true")
	rapid.Check(t, func(t *rapid.T) {
		data := bytes.Clone(whole)
		for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(data)-1), 0, 2000).Draw(t, "damaged") {
			data[len(data)-1-at] ^= byte(at)
		}
		image, err := Open(bytes.NewReader(data))
		if err != nil {
			return
		}
		address := rapid.Uint64Range(0x2000, 0x7000)
		stack := &Copy{Address: 1 << 20}
		for _, word := range rapid.SliceOfN(address, 20, 200).Draw(t, "stack") {
			stack.Bytes = le.AppendUint64(stack.Bytes, word)
		}
		var registers Registers
		pc := address.Draw(t, "pc")
		registers.Set(RSP, stack.Address)
		registers.Set(RIP, pc)
		if pcs, _ := Walk(oneImage{image}, registers, stack, nil, nil); len(pcs) > maxFrames || pcs[0] != pc {
			t.Fatalf("%d frames, from %#x", len(pcs), pcs[0])
		}
	})
}
