package render

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

// Length says how much a text report shows.
type Length struct {
	height, findingLines, evidence, ranks, calls, rows int
}

// The lengths of a text report. Screen takes at most 45 lines, whatever the number of ranks.
var (
	Short      = Length{height: 30, findingLines: 10, evidence: 1, ranks: 4, calls: 4}
	Screen     = Length{height: 45, findingLines: 13, evidence: 3, ranks: 8, calls: 7, rows: 5}
	Everything = Length{math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt}
)

// Style is how a text report looks.
type Style struct {
	Length Length
	Colour bool
	// Panels are the panels of metrics to show in full.
	Panels []string
}

// Text writes the report for a person. What is least needed stands last, and is the first to be left out.
func Text(out io.Writer, rep *report.Report, style Style) error {
	l := style.Length
	if len(style.Panels) > 0 {
		l.height = math.MaxInt
	}
	findings := findingLines(rep.Findings, style)
	if rep.Run.Foreign && len(rep.Findings) == 0 {
		findings = []string{"No findings."}
	}
	// In another tool's trace, calls are mostly launches, and say less than the operators that make them.
	ownCalls := section{"calls", l.calls, 3, func(n int) []string { return callLines("Calls", "call", rep.Calls, n) }}
	tracedCalls := fixed(nil)
	if rep.Run.Foreign {
		ownCalls, tracedCalls = tracedCalls, ownCalls
	}
	return writeParagraphs(out, fit([]section{
		fixed(append(heading(rep), sourceLines(rep)...)),
		fixed(findings),
		{"", l.ranks, 4, func(n int) []string { return rankLines(rep, n) }},
		{"efficiency", 0, 0, func(int) []string { return causeLines(rep) }},
		{"GPU time", l.ranks, 4, func(n int) []string { return gpuLines(rep, n) }},
		{"kernels", max(l.calls, l.ranks), 3, func(n int) []string { return kernelLines(rep, n) }},
		fixed(counterLines(rep, style)),
		{"benchmark", max(l.rows, 36), 3, func(n int) []string { return benchmarkLines(rep.Benchmark, n) }},
		ownCalls,
		{"Python functions", l.calls, 3, func(n int) []string { return functionLines(rep, report.Python, n) }},
		{"functions", l.calls, 3, func(n int) []string { return functionLines(rep, report.Native, n) }},
		{"collectives", l.rows, 2, func(n int) []string { return collectiveLines(rep.Collectives, n) }},
		{"operators", l.rows, 3, func(n int) []string { return regionLines("Operators", "operator", rep.Operators, n) }},
		{"ranges", l.rows, 2, func(n int) []string { return callLines("Ranges", "range", rep.Ranges, n) }},
		{"messages", l.rows, 2, func(n int) []string { return trafficLines(rep.Traffic, n) }},
		{"steps", l.rows, 2, func(n int) []string { return regionLines("Steps", "step", rep.Steps, n) }},
		tracedCalls,
		{"copies", l.rows, 2, func(n int) []string { return copyLines(rep.Copies, n) }},
		{"GPUs", l.rows, 2, func(n int) []string { return deviceLines(rep.Devices, n) }},
		fixed(usageLines(rep.Ranks, l.ranks)),
	}, l.height))
}

func writeParagraphs(out io.Writer, sections [][]string) error {
	var paragraphs []string
	for _, lines := range sections {
		if len(lines) > 0 {
			paragraphs = append(paragraphs, strings.Join(lines, "\n")+"\n")
		}
	}
	_, err := io.WriteString(out, strings.Join(paragraphs, "\n"))
	return err
}

func heading(rep *report.Report) []string {
	run := rep.Run
	facts := words.Count(len(rep.Ranks), "rank")
	if run.Size != nil && *run.Size != len(rep.Ranks) {
		facts = fmt.Sprintf("%d of %s", len(rep.Ranks), words.Count(*run.Size, "rank"))
	}
	if run.Hosts > 1 {
		facts += fmt.Sprintf(", %d hosts", run.Hosts)
	}
	if run.WallNS != nil {
		facts += ", " + words.Duration(*run.WallNS)
	}
	title := run.Path
	if len(run.Command) > 0 {
		title = words.Command(run.Command...)
	}
	return []string{fmt.Sprintf("%s  (%s)", shorten(words.Printable(title), screenWidth-len(facts)-4), facts)}
}

var severityColours = map[finding.Severity]string{finding.Error: "1;31", finding.Warning: "1;33", finding.Info: "1"}

// findingLines always shows the first finding with its fix. Further summaries come next, then fixes and evidence.
func findingLines(findings []finding.Finding, style Style) []string {
	if len(findings) == 0 {
		return []string{"No findings: no rank failed, and none holds up the others."}
	}
	room := style.Length.findingLines
	var blocks [][]string
	add := func(i int, lines []string) bool {
		fits := len(lines) <= room
		if fits {
			blocks[i] = append(blocks[i], lines...)
			room -= len(lines)
		}
		return fits
	}
	for i, f := range findings {
		blocks = append(blocks, nil)
		label := fmt.Sprintf("%s [%s]", f.Severity, f.ID)
		lines := wrap("  ", label+" "+f.Summary)
		lines[0] = lines[0][2:]
		if style.Colour {
			lines[0] = fmt.Sprintf("\x1b[%sm%s\x1b[0m%s", severityColours[f.Severity], label,
				lines[0][min(len(label), len(lines[0])):])
		}
		if i == 0 {
			lines = append(lines, wrap("  fix: ", f.Fix)...)
			room = max(room, len(lines))
		}
		if !add(i, lines) {
			blocks = blocks[:i]
			break
		}
	}
	for i, f := range findings[:len(blocks)] {
		if i > 0 {
			add(i, wrap("  fix: ", f.Fix))
		}
		for _, evidence := range f.Evidence[:min(len(f.Evidence), style.Length.evidence)] {
			if !strings.Contains(f.Summary, evidence) && !add(i, wrap("  - ", evidence)) {
				break
			}
		}
	}
	lines := slices.Concat(blocks...)
	if hidden := len(findings) - len(blocks); hidden > 0 {
		lines = append(lines, fmt.Sprintf("(%s; `report --all` shows everything)", words.Count(hidden, "more finding")))
	}
	return lines
}

func callLines(title, noun string, calls []report.CallSpread, limit int) []string {
	type call = report.CallSpread
	columns := []column[call]{
		{noun, true, func(c call) string { return c.Name }},
		{"count", false, func(c call) string { return fmt.Sprint(c.Calls) }},
		{"bytes", false, func(c call) string { return optional(c.Bytes, words.Bytes) }},
		{"GPU", false, func(c call) string {
			return optional(c.GPUNS, func(ns int64) string { return words.Duration(ns / int64(c.Ranks)) })
		}},
	}
	if !slices.ContainsFunc(calls, func(c call) bool { return c.Ranks > 1 || c.MaxRank != calls[0].MaxRank }) {
		return topTable(title, append(columns, column[call]{"total", false, func(c call) string {
			return words.Duration(c.TotalNS)
		}}), calls, limit)
	}
	return topTable(title+": time a rank, over the ranks that have them", append(columns, []column[call]{
		{"min", false, func(c call) string { return words.Duration(c.MinNS) }},
		{"rank", false, func(c call) string { return fmt.Sprint(c.MinRank) }},
		{"mean", false, func(c call) string { return words.Duration(c.MeanNS) }},
		{"max", false, func(c call) string { return words.Duration(c.MaxNS) }},
		{"rank", false, func(c call) string { return fmt.Sprint(c.MaxRank) }},
	}...), calls, limit)
}

func optional[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}
