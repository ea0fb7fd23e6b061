package cli

import "testing"

func TestSizes(t *testing.T) {
	// 0 stands for an error.
	for text, want := range map[string]byteSize{
		"4096": 4096, "64k": 64 << 10, "256MiB": 256 << 20, "1.5 GB": 3 << 29, "2T": 2 << 40,
		"": 0, "0": 0, "-1M": 0, "M": 0, "1X": 0, "1e3": 0, "99999999999T": 0,
	} {
		var got byteSize
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}
