package words

import (
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestQuantities(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(0), "0 s"}, {Duration(999), "999 ns"}, {Duration(999_700), "1.00 ms"}, {Duration(4_070e6), "4.07 s"},
		{Duration(1800e9), "30.0 min"}, {Duration(9000e9), "2.50 h"},
		{Bytes(1023), "1023 B"}, {Bytes(3 << 29), "1.50 GiB"}, {Bytes(1<<63 - 1), "8.00 EiB"},
		{Percent(0, 9), "0%"}, {Percent(1, 999), "<1%"}, {Percent(998, 999), ">99%"}, {Percent(9, 9), "100%"},
		{Percent(1, 0), "-"},
		{Ranks([]int{2}), "rank 2"}, {Ranks([]int{7, 0, 5, 6}), "ranks 0, 5-7"},
		{Ranks([]int{0, 2, 4, 6, 8, 10, 12, 13}), "ranks 0, 2, 4, 6, 8, 10 and 2 more"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAShellReadsACommandBack(t *testing.T) {
	word := rapid.StringOf(rapid.RuneFrom([]rune("a'\"\\$`*?~#;&|<>(){}[]! \n\t=é")))
	rapid.Check(t, func(t *rapid.T) {
		args := rapid.SliceOfN(word, 1, 4).Draw(t, "args")
		got, err := exec.Command("sh", "-c", `printf '%s/' `+Command(args...)).Output()
		if err != nil || string(got) != strings.Join(args, "/")+"/" {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
