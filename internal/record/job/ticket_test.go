package job

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/system/launch"
)

func TestTicketSurvivesAnyPathAndNeedsNoQuoting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := ticket{
			dir: "/" + string(rapid.SliceOf(rapid.Byte()).Draw(t, "dir")), key: "k", folder: rapid.String().Draw(t, "folder"),
			maxSize: rapid.Int64().Draw(t, "size"), open: rapid.Bool().Draw(t, "open"),
		}
		if rapid.Bool().Draw(t, "identified") {
			want.identity = &launch.Identity{Launcher: "pals", Rank: rapid.IntMin(0).Draw(t, "rank"), Size: launch.Unknown}
		}
		for range rapid.IntRange(0, 3).Draw(t, "arguments") {
			want.request.ToolArgs = append(want.request.ToolArgs, rapid.String().Draw(t, "argument"))
		}
		want.request.Kernel = rapid.String().Draw(t, "kernel")
		text := want.String()
		got, err := parseTicket(text + ",from-a-later-release=1")
		if err != nil || !reflect.DeepEqual(got, want) || words.Command("x", text) != "x "+text {
			t.Fatalf("%s gave %+v, %v", text, got, err)
		}
	})
}
