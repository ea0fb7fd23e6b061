package format

import "math"

// NoteCounter lists a counter among the process's, and reports whether its values are wanted.
func (p *Process) NoteCounter(name string, options Options) bool {
	if p.isNoted == nil {
		p.isNoted = map[string]bool{}
	}
	if !p.isNoted[name] {
		p.isNoted[name] = true
		p.CounterNames = append(p.CounterNames, name)
	}
	return options.Counters != nil && options.Counters(name)
}

// AddCount adds one hardware instance's value to a counter of the kernel at that index.
func (p *Process) AddCount(name string, kernel int, value float64) {
	if p.Counters == nil {
		p.Counters = map[string][]float64{}
	}
	values := Padded(p.Counters[name], kernel+1)
	if math.IsNaN(values[kernel]) {
		values[kernel] = 0
	}
	values[kernel] += value
	p.Counters[name] = values
}

// Padded fills a counter up with NaN, to a value for each dispatch.
func Padded(values []float64, length int) []float64 {
	for len(values) < length {
		values = append(values, math.NaN())
	}
	return values
}

// settleKernels drops the kernels without times, unless none has any.
func (p *Process) settleKernels() (dropped int) {
	for name, values := range p.Counters {
		p.Counters[name] = Padded(values, len(p.Kernels))
	}
	for i := range p.Kernels {
		if p.Kernels[i].EndNS == 0 {
			dropped++
		}
	}
	p.Untimed = dropped > 0 && dropped == len(p.Kernels)
	if dropped == 0 || p.Untimed {
		return 0
	}
	p.dropUntimed()
	return dropped
}

func (p *Process) dropUntimed() {
	kept := 0
	for i, kernel := range p.Kernels {
		if kernel.EndNS != 0 {
			p.Kernels[kept] = kernel
			for _, values := range p.Counters {
				values[kept] = values[i]
			}
			kept++
		}
	}
	p.Kernels = p.Kernels[:kept]
	for name, values := range p.Counters {
		p.Counters[name] = values[:kept]
	}
}
