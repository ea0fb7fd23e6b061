package trace

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// inExtents tells of each record by itself, so that a walk can cut anywhere.
type inExtents struct{ Source }

func (s inExtents) Extents() (extents []Extent) {
	_ = s.Scan(Everything, func(r *Record, _ []RequestEvent) {
		extents = append(extents, Extent{Interval{r.EndNS, r.EndNS + 1}, 1})
	})
	return extents
}

// Each record has a name of its own. Kernels may start before their launches, and share one.
func randomActivity(t *rapid.T) *Activity {
	a := &Activity{}
	for i := range rapid.IntRange(1, 60).Draw(t, "records") {
		start := rapid.Int64Range(1, 100).Draw(t, "start")
		timed := Timed{
			StartNS: start, EndNS: start + rapid.Int64Range(0, 80).Draw(t, "length"), Name: a.Names.ID(fmt.Sprint(i)),
			Correlation: rapid.Uint64Range(0, 8).Draw(t, "correlation") * 20,
		}
		if kind := rapid.SampledFrom([]Kind{Kernel, Kernel, HIP, HSA, Range}).Draw(t, "kind"); kind == Kernel {
			a.Kernels = append(a.Kernels, Dispatch{Timed: timed})
		} else {
			a.Spans = append(a.Spans, Span{Timed: timed, Kind: kind})
		}
	}
	return a
}

func TestAWalkIsInOrderAndLinkedHoweverItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := randomActivity(t)
		walk := newWalk(inExtents{a.Source(1000)}, nil, rapid.Int64Range(1, 70).Draw(t, "batch"))
		for range 2 {
			var host, work []Record
			announced := map[NameID]int{}
			err := Each(walk, func(r *Record, launched int) Record {
				host = append(host, *r)
				announced[r.Name] = launched
				return *r
			}, func(r *Record, launch *Record) {
				work = append(work, *r)
				has := func(kind Kind) bool {
					return r.Correlation != 0 &&
						slices.ContainsFunc(a.Spans, func(s Span) bool { return s.Kind == kind && s.Correlation == r.Correlation })
				}
				if (launch != nil) != (has(HIP) || has(HSA)) ||
					launch != nil && (launch.Correlation != r.Correlation || (launch.Kind == HIP) != has(HIP)) {
					t.Fatalf("%+v is launched by %+v", r, launch)
				} else if launch != nil {
					announced[launch.Name]--
				}
			})
			inOrder := func(a, b Record) int { return startsFirst(&a, &b) }
			if err != nil || len(host) != len(a.Spans) || len(announced) != len(a.Spans) || len(work) != len(a.Kernels) ||
				!slices.IsSortedFunc(host, inOrder) || !slices.IsSortedFunc(work, inOrder) {
				t.Fatalf("%v: visited %v and %v", err, host, work)
			}
			for name, left := range announced {
				if left != 0 {
					t.Fatalf("call %d announced %d pieces of work too many", name, left)
				}
			}
		}
	})
}

func TestMergeTakesEachCallOnce(t *testing.T) {
	const ms = 1_000_000
	add := func(l *List, kind Kind, name string, startMS, endMS int64) {
		l.Add(Record{Interval: Interval{startMS * ms, endMS * ms}, Kind: kind, Name: l.Names.ID(name), Correlation: 1})
	}
	profiler := &List{Gaps: Intervals{{10 * ms, 20 * ms}}.Complement()}
	add(profiler, HIP, "theirs", 10, 11)
	add(profiler, Range, "step", 10, 20)
	probe := &List{}
	add(probe, HIP, "before", 5, 6)
	add(probe, HIP, "the same call", 10, 11)
	add(probe, MPI, "unseen", 12, 13)
	add(probe, Range, "other", 12, 13)
	add(probe, Range, "step", 9, 21)
	add(probe, Range, "step", 30, 40)
	both, err := Merge(profiler, probe)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	err = both.Scan(Everything, func(r *Record, _ []RequestEvent) {
		got = append(got, fmt.Sprint(both.Name(r.Name), "@", r.StartNS/ms, " ", r.Correlation == 1))
	})
	want := []string{
		"theirs@10 true", "step@10 true", "before@5 false", "unseen@12 false", "other@12 false", "step@30 false",
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v", got, err)
	}
}
