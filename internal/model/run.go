// Package model holds a run and its ranks: who they were, how they ended, and the ways to what was recorded of them.
package model

import (
	"fmt"

	"github.com/rankprof/rankprof/internal/summary"
	"github.com/rankprof/rankprof/internal/trace"
)

// Run is one launch of a job, as read from a recording.
type Run struct {
	Path   string
	Launch string // subfolder of Path; "." for the folder itself
	// Within is the folder of the first run, if Path is a further run in it and that folder was named.
	Within   string
	Command  []string
	Launcher string
	Size     int   // ranks that were started; 0 if unknown
	Exit     *Exit // of the whole command; nil if unknown
	Ranks    []*Rank
	Others   []Launch // the folder's other launches
	Damage   []Damage
	// Unwrapped are launchers that the job started and whose ranks could not be recorded.
	Unwrapped []Unwrapped
	// Foreign is set if other tools made the recording. Exits and wall times are then unknown.
	Foreign  bool
	Counters CounterSetup
	// Passes are the launches that were planned for counters.
	Passes []PlannedPass
}

// Unwrapped is a launcher line that ran unchanged. Run folders store it with these keys.
type Unwrapped struct {
	Command   []string `json:"command"`
	Reason    string   `json:"reason"`
	InnerForm string   `json:"inner_form"`
}

// Launch is the outline of a launch that is not the one reported.
type Launch struct {
	Name    string
	Command []string
	Ranks   int
	Failed  int
	// IsScript is set if its ranks made no calls, and started other launches.
	IsScript bool
}

// Damage is a file that could not be read whole.
type Damage struct {
	Path    string
	Problem string
	Rank    int // None if it is not a rank's file
}

// Exit is how a process ended. Run folders store it with these keys.
type Exit struct {
	Code   int    `json:"code"`
	Signal string `json:"signal,omitempty"`
	UnixNS int64  `json:"unix_ns"`
	// Stopped is set if a signal from outside told the job to stop before it ended.
	Stopped string `json:"stopped,omitempty"`
	// StartError is set if the program could not be started.
	StartError string `json:"start_error,omitempty"`
}

// Failed reports whether the process ended in any way but status 0.
func (e *Exit) Failed() bool { return e != nil && (e.Code != 0 || e.Signal != "") }

// World is a rank's own view of MPI_COMM_WORLD.
type World struct {
	Rank    int    `json:"rank"`
	Size    int    `json:"size"`
	Library string `json:"library"` // "Open MPI" or "MPICH"
}

// Abort is a call of MPI_Abort.
type Abort struct {
	Code   int   `json:"code"`
	UnixNS int64 `json:"unix_ns"`
}

// Rank is what one recorder wrote.
type Rank struct {
	File       string
	Rank       int
	LocalRank  int // None if unknown
	Source     string
	Launcher   string
	Host       string
	Machine    string
	Command    []string
	Env        []string // the settings that are recorded
	CPUs       []int    // its affinity
	WallNS     int64
	LastSeenNS int64 // Unix time
	// WorkNS runs from the end of MPI_Init to the start of MPI_Finalize, or as near as is known.
	WorkNS     int64
	CPUNS      *int64
	PeakBytes  *int64
	Exit       *Exit // nil if the recording stops without one
	World      *World
	Abort      *Abort
	Totals     map[trace.NameID]*Total
	Threads    []Thread
	Unfinished []Unfinished
	Comms      map[trace.CommIndex]trace.Comm
	Dropped    int64 // events that are in the totals but not in the timeline
	Thinned    int64 // those among them that --max-size left out, which is no loss
	Probed     bool  // the probe was loaded by at least one process
	StrayRanks bool  // child processes carried another rank's variables
	// PreloadReplaced is set if one of its processes started a program without the probe.
	PreloadReplaced bool
	Notes           []string
	Profiling       []Profiling // of each pass in which `run` gave the rank a profiler
	Profile         *Profile    // nil if no GPU profiler's files were found
	Clocks          *Clocks     // nil if unknown
	// Telemetry reads the file again. It is nil if none was recorded.
	Telemetry func() (*trace.Telemetry, error)
	// Trace is the probe's timeline, whose names are the keys of Totals. It is nil if there is none.
	Trace trace.Source
	// History is empty if the log has no totals.
	History     trace.History
	WorkStartNS int64 // Unix time
	// Living is set if its recorder was seen to write after the recording was read.
	Living bool
	// Progress is known also where events were dropped. Older recordings have none.
	Progress map[trace.CommIndex]trace.Progress
	// Loaded is recorded for only a few ranks of a launch. Older recordings have none.
	Loaded []LoadedLibrary
	Stacks *trace.Stacks // nil if it was not sampled
	// Summary is nil until its samples and telemetry have been read.
	Summary *summary.Rank
}

// NeverStarted reports whether the rank's program was not found, or the loader refused it.
func (r *Rank) NeverStarted() bool {
	const loaderRefusal = 127
	return r.Exit != nil && (r.Exit.StartError != "" || r.Exit.Code == loaderRefusal && !r.Probed)
}

// Total sums a rank's calls of one name over its threads.
type Total struct {
	Name     string
	Class    trace.Class
	Calls    int64 // finished ones
	NS       int64 // an unfinished call's time is included
	Bytes    int64
	HasBytes bool
	Role     trace.Role
}

// Thread is one thread's time in calls. Threads that never live at the same time may share one.
type Thread struct {
	MPINS           int64
	CommunicationNS int64 // part of MPINS
	GPUCallsNS      int64
}

// Add counts time spent in a call.
func (t *Thread) Add(class trace.Class, ns int64) {
	switch {
	case class.IsCommunication():
		t.MPINS += ns
		t.CommunicationNS += ns
	case class.IsMPI():
		t.MPINS += ns
	case class == trace.ClassHIP, class == trace.ClassRCCL, class == trace.ClassMarker:
		t.GPUCallsNS += ns
	}
}

// Unfinished is a call that had not returned when the recording ended.
type Unfinished struct {
	Name  string
	Class trace.Class
	NS    int64
	// Awaits is what it may be waiting for, or the first few. It is empty if that is unknown.
	Awaits []trace.RequestEvent
}

// BusiestThread returns the thread that spent the most time in calls. Time is split by that one,
// because sums over threads can exceed the wall time.
func (r *Rank) BusiestThread() Thread {
	var busiest Thread
	for _, t := range r.Threads {
		if t.MPINS+t.GPUCallsNS > busiest.MPINS+busiest.GPUCallsNS {
			busiest = t
		}
	}
	return busiest
}

// Work runs from the end of MPI_Init to the start of MPI_Finalize, or as near as is known, by the rank's own clock.
func (r *Rank) Work() trace.Interval {
	return trace.Interval{StartNS: r.WorkStartNS, EndNS: r.WorkStartNS + r.WorkNS}
}

// OnHost gives "rank 3 on n1", or the rank alone.
func (r *Rank) OnHost() string {
	if r.Host == "" {
		return fmt.Sprintf("rank %d", r.Rank)
	}
	return fmt.Sprintf("rank %d on %s", r.Rank, r.Host)
}

// Crashed reports whether the rank failed with no signal from outside to stop it.
func (r *Rank) Crashed() bool { return r.Abort != nil || r.Exit.Failed() && r.Exit.Stopped == "" }
