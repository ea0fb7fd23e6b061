package rundir

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/trace"
)

func TestSitesSurviveALogAndItsDigest(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		homes := rapid.SliceOfN(rapid.Make[Home](), 1, 4).Draw(rt, "homes")
		place := rapid.Custom(func(rt *rapid.T) Place {
			return Place{new(rapid.SampledFrom(homes).Draw(rt, "home")), rapid.Uint64().Draw(rt, "offset")}
		})
		var names []Name
		state := State{Anchor: Anchor{Ticks: 1, UnixNS: 1, ElapsedTicks: 1, ElapsedNS: 1}}
		for id, places := range rapid.SliceOfN(rapid.SliceOfN(place, 0, 3), 1, 300).Draw(rt, "sites") {
			name := Name{ID: trace.NameID(id), Text: "MPI_Barrier", Class: trace.ClassSynchronising}
			if len(places) > 0 {
				name.Site = &Site{places}
			}
			names = append(names, name)
			state.Totals = append(state.Totals, Total{Name: name.ID, Calls: 1})
		}
		nameOf := func(id trace.NameID) Name { return names[id] }
		w := must(Create(t.TempDir(), Header{}, 1<<24, nameOf, func(loss string) { rt.Error(loss) }))
		w.Close(Facts{}, state)
		log := must(ReadLog(w.Path()))
		for _, read := range []*Log{log, must(ReadDigest(log.Path, log.Digest()))} {
			for _, name := range names {
				if got := read.names[name.ID]; !reflect.DeepEqual(got, name) {
					rt.Fatalf("got %+v, want %+v", got, name)
				}
			}
		}
	})
}

func TestDamagedSitesAreWholeOrRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sites, _ := readSites(rapid.SliceOf(rapid.ByteRange(0, 3)).Draw(t, "payload"))
		for _, named := range sites {
			if len(named.site.Places) == 0 || named.site.Places[0].Home == nil {
				t.Fatalf("got %+v", named.site)
			}
		}
	})
}
