package rocprofcsv

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/read/format"
	"github.com/rankprof/rankprof/internal/read/format/csvtable"
	"github.com/rankprof/rankprof/internal/trace"
)

// describing are the columns of a wide table that are not counters.
var describing = strings.Fields(
	`index kernelname gpuid queueid queueindex pid tid grd wgr lds scr vgpr archvgpr accumvgpr sgpr
	wavesize fbar sig obj dispatchns beginns endns completens durationns dispatchid gridsize workgroupsize ldsperworkgroup
	scratchperworkitem starttimestamp endtimestamp correlationid kernelid node streamid xccindex`)

// counterColumns reads counters from a wide table, which has a column for each, or a long one, which has a row.
type counterColumns struct {
	wideNames  []string
	wideWanted []csvtable.Column
	// unproven are the columns, in order, that have had no number yet, such as a user's remarks.
	unproven []csvtable.Column
	// wideValues is indexed as wideWanted. Finding a counter by name for each cell would take half of the time.
	wideValues map[*format.Process][][]float64

	name, value, dispatch csvtable.Column
	dispatches            map[dispatchKey]int
	// rising has the dispatches whose ids were each higher than all before. Those need no look-up, and nearly all are.
	rising []numberedDispatch
	wanted map[*format.Process]map[string]string // "" if it is not
}

type dispatchKey struct {
	process *format.Process
	id      int64
	name    trace.NameID
	lane    trace.TrackID
}

type numberedDispatch struct {
	dispatchKey
	index int
}

func (r *reader) counterColumns() *counterColumns {
	c := &counterColumns{
		name: r.Column("countername"), value: r.Column("countervalue"), dispatch: r.Column("dispatchid", "correlationid"),
		dispatches: map[dispatchKey]int{}, wanted: map[*format.Process]map[string]string{},
		wideValues: map[*format.Process][][]float64{},
	}
	// A long table spends a whole row on each value, so to keep them all costs less than to read it twice.
	if c.name != csvtable.Absent && r.options.Counters == nil {
		r.options.Counters = func(string) bool { return true }
		r.file.HasAllCounters = true
	}
	if c.name != csvtable.Absent || r.Has("agentid") {
		return c
	}
	isListed := map[string]bool{}
	for i, key := range r.Keys {
		// Omniperf's joined tables repeat the describing columns as Index_1, Index_2 and so on.
		if key == "" || slices.Contains(describing, strings.TrimRight(key, "0123456789")) || isListed[r.Names[i]] {
			continue
		}
		isListed[r.Names[i]] = true
		c.wideNames = append(c.wideNames, r.Names[i])
		c.unproven = append(c.unproven, csvtable.Column(i))
		if r.options.Counters != nil && r.options.Counters(r.Names[i]) {
			c.wideWanted = append(c.wideWanted, csvtable.Column(i))
		}
	}
	return c
}

// dispatchOf returns the index among the process's kernels that the row is about, or their count if it is a new one.
func (c *counterColumns) dispatchOf(r *reader, p *format.Process, row trace.Timed) int {
	if c.name == csvtable.Absent {
		return len(p.Kernels)
	}
	key := dispatchKey{p, r.Int(c.dispatch), row.Name, row.Track}
	if c.dispatch == csvtable.Absent {
		key.id = row.StartNS
	}
	last := len(c.rising) - 1
	if last < 0 || key.id > c.rising[last].id {
		c.rising = append(c.rising, numberedDispatch{key, len(p.Kernels)})
		return len(p.Kernels)
	} else if key == c.rising[last].dispatchKey {
		return c.rising[last].index
	}
	at, _ := slices.BinarySearchFunc(c.rising, key.id, func(d numberedDispatch, id int64) int {
		return cmp.Compare(d.id, id)
	})
	if key == c.rising[at].dispatchKey {
		return c.rising[at].index
	}
	index, known := c.dispatches[key]
	if !known {
		index = len(p.Kernels)
		c.dispatches[key] = index
	}
	return index
}

func (c *counterColumns) read(r *reader, p *format.Process, kernel int) {
	c.unproven = slices.DeleteFunc(c.unproven, func(column csvtable.Column) bool {
		_, isNumber := r.Float(column)
		return isNumber
	})
	if len(c.wideWanted) > 0 {
		c.readWide(r, p)
	}
	cell := r.Cell(c.name)
	if len(cell) == 0 {
		return
	}
	if c.wanted[p] == nil {
		c.wanted[p] = map[string]string{}
	}
	name, seen := c.wanted[p][string(cell)]
	if !seen {
		if p.NoteCounter(string(cell), r.options) {
			name = string(cell)
		}
		c.wanted[p][string(cell)] = name
	}
	if name != "" {
		if value, ok := r.Number(c.value); ok {
			p.AddCount(name, kernel, value)
		}
	}
}

func (c *counterColumns) isProven(column csvtable.Column) bool {
	_, isUnproven := slices.BinarySearch(c.unproven, column)
	return !isUnproven
}

func (c *counterColumns) readWide(r *reader, p *format.Process) {
	values := c.wideValues[p]
	if values == nil {
		values = make([][]float64, len(c.wideWanted))
		c.wideValues[p] = values
	}
	for i, column := range c.wideWanted {
		value := math.NaN()
		// Words are no fault in what may be remarks. Raw counters have their block before an underscore.
		if c.isProven(column) || strings.Contains(r.Names[column], "_") {
			if number, ok := r.Number(column); ok {
				value = number
			}
		}
		values[i] = append(values[i], value)
	}
}

func (c *counterColumns) finish(r *reader) {
	if len(c.wideNames) == 0 {
		return
	}
	if len(r.file.Processes) == 0 {
		r.file.Process(0)
	} else {
		isRemark := map[string]bool{}
		for _, column := range c.unproven {
			isRemark[r.Names[column]] = true
		}
		c.wideNames = slices.DeleteFunc(c.wideNames, func(name string) bool { return isRemark[name] })
	}
	for _, p := range r.file.Processes {
		p.CounterNames = c.wideNames
		for i, values := range c.wideValues[p] {
			if p.Counters == nil {
				p.Counters = map[string][]float64{}
			}
			if c.isProven(c.wideWanted[i]) {
				p.Counters[r.Names[c.wideWanted[i]]] = values
			}
		}
	}
}
