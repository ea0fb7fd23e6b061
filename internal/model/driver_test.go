package model

import (
	"testing"

	"github.com/rankprof/rankprof/internal/trace"
)

type made struct {
	class     trace.Class
	role      trace.Role
	calls, ns int64
}

func TestDriver(t *testing.T) {
	start := made{trace.ClassInit, "", 1, 1e6}
	dup := made{trace.ClassCommunicator, "", 30, 1e6}
	reduces := func(calls int64) made { return made{trace.ClassSynchronising, "", calls, 1e6} }
	receives := func(calls int64) made { return made{trace.ClassPointToPoint, trace.RoleReceive, calls, 9e9} }
	polls := made{trace.ClassPointToPoint, trace.RolePoll, 1e7, 9e9}
	launches := made{trace.ClassHIP, "", 1000, 5e9}
	reads := made{trace.ClassFile, "", 10, 1e9}
	for name, c := range map[string]struct {
		threads [][]made
		want    trace.TrackID
	}{
		"a parked helper":                  {[][]made{{start, reduces(2)}, {receives(1)}}, 0},
		"a parked helper of a loner":       {[][]made{{start}, {receives(1)}}, 0},
		"a polling helper":                 {[][]made{{start, reduces(1)}, {polls, receives(1)}}, 0},
		"a helper that serves messages":    {[][]made{{start, reduces(15)}, {receives(1e5)}}, 0},
		"a script before the program":      {[][]made{{reads}, {start, receives(3)}, {receives(1)}}, 1},
		"a background thread":              {[][]made{{launches}, {start, reduces(900)}}, 1},
		"a background thread after set-up": {[][]made{{start, dup, reduces(6), launches}, {reduces(900)}}, 1},
		"a program in a thread":            {[][]made{{start, dup, reduces(1)}, {receives(50)}}, 1},
		"a GPU without communication":      {[][]made{{start}, {launches}}, 1},
		"files alone":                      {[][]made{{reads}, {reads, reads}}, 0},
	} {
		rank := &Rank{}
		for track, calls := range c.threads {
			thread := Thread{Track: trace.TrackID(track)}
			for _, m := range calls {
				thread.Add(m.class, m.ns)
				thread.Count(m.class, m.role, m.calls)
			}
			rank.Threads = append(rank.Threads, thread)
		}
		if got := rank.Driver().Track; got != c.want {
			t.Errorf("with %s, thread %d drives, want %d", name, got, c.want)
		}
	}
}
