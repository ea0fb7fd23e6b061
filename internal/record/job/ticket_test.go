package job

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/record/recorder"
	"github.com/rankprof/rankprof/internal/system/launch"
)

func TestTicketCarriesAllSettingsAndAnyPathAndNeedsNoQuoting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := ticket{
			dir: "/" + string(rapid.SliceOf(rapid.Byte()).Draw(t, "dir")), key: "k", folder: rapid.String().Draw(t, "folder"),
			open: rapid.Bool().Draw(t, "open"),
		}
		if rapid.Bool().Draw(t, "identified") {
			want.identity = &launch.Identity{Launcher: "pals", Rank: rapid.IntMin(0).Draw(t, "rank"), Size: launch.Unknown}
		}
		emptyAsNil := rapid.Map(rapid.SliceOf(rapid.String()), func(list []string) []string {
			return append([]string(nil), list...)
		})
		config := rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{
			reflect.TypeFor[[]string](): emptyAsNil.AsAny(),
		}}
		want.Settings = rapid.MakeCustom[recorder.Settings](config).Draw(t, "settings")
		text := want.String()
		got, err := parseTicket(text + ",from-a-later-release=1")
		if err != nil || !reflect.DeepEqual(got, want) || words.Command("x", text) != "x "+text {
			t.Fatalf("%s gave %+v, %v", text, got, err)
		}
	})
}
