// Package timemory reads the call trees that Omnitrace and rocprof-sys write as wall_clock.json and
// roctracer.json. They hold totals, and no timeline.
package timemory

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/read/format/jsonscan"
	"github.com/rankprof/rankprof/internal/trace"
)

// Recognises reports whether a file starts as this format does.
func Recognises(head []byte) bool {
	return jsonscan.Starts(head) && bytes.Contains(head[:min(len(head), 1024)], []byte(`"timemory"`))
}

// node is a place in the call tree. value is in the component's unit, times 10^9.
type node struct {
	name        string
	depth       int
	laps, value int64
}

type tree struct {
	rank  int
	pid   int64
	nodes []node // each before its children
}

type reader struct {
	*jsonscan.Scanner
	unit     string
	mpiSize  int64
	flat     []tree
	branched []tree
}

// Read returns nil if the file has only components that are not times, such as a counter's.
func Read(in *input.File, _ format.Options) *format.File {
	s := jsonscan.New(in)
	var file *format.File
	for range s.Members() {
		for key := range s.Members() {
			if component := strings.ToLower(string(key)); file == nil &&
				slices.Contains([]string{"wall_clock", "wall", "roctracer"}, component) {
				r := &reader{Scanner: s}
				r.readComponent()
				file = r.finish(component == "roctracer")
			}
		}
	}
	if err := s.End(); err != nil || s.Holed > 0 {
		file = cmp.Or(file, &format.File{})
		file.Skip(format.Holed, s.Holed)
		file.Stop(err)
	}
	return file
}

func (r *reader) readComponent() {
	for key := range r.Members() {
		switch string(key) {
		case "unit_repr":
			r.unit = r.String()
		case "mpi_size":
			r.mpiSize = r.Int()
		case "ranks":
			for range r.Elements() {
				r.flat = append(r.flat, r.readFlat())
			}
		case "mpi", "upcxx", "graph":
			r.branched = nil
			for position := range r.Elements() {
				t := tree{rank: position}
				r.readBranches(&t, 0)
				r.branched = append(r.branched, t)
			}
		}
	}
}

// readFlat reads the layout in which the tree is drawn in each name: "|0>>>   |_name".
func (r *reader) readFlat() (t tree) {
	for key := range r.Members() {
		switch string(key) {
		case "rank":
			t.rank = int(r.Int())
		case "graph":
			var n node
			r.Records(func() bool {
				n = r.readNode(&t)
				return n != node{}
			}, func() {
				if _, drawn, found := strings.Cut(n.name, ">>> "); found {
					n.name = strings.TrimPrefix(strings.TrimLeft(drawn, " "), "|_")
				}
				t.nodes = append(t.nodes, n)
			})
		}
	}
	return t
}

func (r *reader) readBranches(t *tree, depth int) {
	for range r.Elements() {
		position := len(t.nodes)
		t.nodes = append(t.nodes, node{})
		for key := range r.Members() {
			switch string(key) {
			case "node":
				t.nodes[position] = r.readNode(t)
			case "children":
				r.readBranches(t, depth+1)
			}
		}
		t.nodes[position].depth = depth
	}
}

func (r *reader) readNode(t *tree) (n node) {
	for key := range r.Members() {
		switch string(key) {
		case "prefix":
			n.name = r.String()
		case "depth":
			n.depth = int(r.Int())
		case "pid":
			for range r.Elements() {
				t.pid = r.Int()
			}
		case "entry":
			r.readEntry(&n)
		case "inclusive":
			for key := range r.Members() {
				if string(key) == "entry" {
					r.readEntry(&n)
				}
			}
		}
	}
	if r.Err != nil {
		return node{}
	}
	return n
}

func (r *reader) readEntry(n *node) {
	for key := range r.Members() {
		switch string(key) {
		case "laps":
			n.laps = r.Int()
		case "repr_data":
			n.value, _ = r.Number(9)
		}
	}
}

var unitsPerSecond = map[string]int64{"sec": 1, "dsec": 10, "csec": 100, "msec": 1e3, "usec": 1e6, "nsec": 1e9}

func (r *reader) finish(ofGPU bool) *format.File {
	file := &format.File{Tool: format.Systems, Layout: "timemory JSON"}
	trees := r.flat
	if len(trees) == 0 {
		trees = r.branched
	}
	if unitsPerSecond[r.unit] == 0 {
		file.Problems = append(file.Problems, "has times in an unknown unit")
		return file
	}
	for i, t := range trees {
		if len(r.branched) == len(trees) {
			t.pid = r.branched[i].pid
		}
		p := file.Add(t.pid)
		// A rank that writes a file of its own calls itself 0.
		if len(trees) > 1 && format.IsRank(int64(t.rank)) {
			p.Rank = t.rank
		}
		if r.mpiSize > 1 && format.IsRank(r.mpiSize) {
			p.Size = int(r.mpiSize)
		}
		p.Sums = sums(t.nodes, unitsPerSecond[r.unit], ofGPU)
	}
	return file
}

// sums adds up the nodes by name. A recursive call's time is already in its caller's.
func sums(nodes []node, perSecond int64, ofGPU bool) []trace.Sum {
	byName := map[string]trace.Sum{}
	open := map[string]int{}
	var callers []node
	for _, n := range nodes {
		for ; len(callers) > 0 && callers[len(callers)-1].depth >= n.depth; callers = callers[:len(callers)-1] {
			open[callers[len(callers)-1].name]--
		}
		if n.laps > 0 && n.value >= 0 {
			sum := byName[n.name]
			sum.Calls += n.laps
			if open[n.name] == 0 {
				sum.TotalNS += (n.value + perSecond/2) / perSecond
			}
			byName[n.name] = sum
			callers = append(callers, n)
			open[n.name]++
		}
	}
	var list []trace.Sum
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sum := byName[name]
		operation := format.OperationNamed(name)
		kind, isCall := format.KindOfCall(name)
		switch {
		case isCall:
		case operation == format.OpTransfer, strings.HasPrefix(name, "MEMORY_COPY_"):
			kind = trace.Copy
			name = format.Direction(name)
		case ofGPU && operation == format.OpKernel, strings.HasSuffix(name, ".kd]"), strings.HasSuffix(name, ".kd"):
			kind = trace.Kernel
		default:
			kind = trace.Range
		}
		sum.Kind = kind
		sum.Name = name
		list = append(list, sum)
	}
	return list
}
