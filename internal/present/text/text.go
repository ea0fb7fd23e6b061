// Package text writes results for a person at a terminal.
package text

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/report"
)

// Length says how much a text report shows.
type Length struct {
	priority                             report.Priority
	height, findingLines, evidence, rows int
}

// The lengths of a text report. Screen takes at most 45 lines, whatever the number of ranks.
var (
	Short      = Length{priority: report.Always, height: 30, findingLines: 10, evidence: 1, rows: 4}
	Screen     = Length{priority: report.Screen, height: 45, findingLines: 13, evidence: 3, rows: math.MaxInt}
	Everything = Length{report.Full, math.MaxInt, math.MaxInt, math.MaxInt, math.MaxInt}
)

// Style is how a text report looks.
type Style struct {
	Length Length
	Colour bool
	// Columns is the terminal's width, to which findings are wrapped if it is narrow. It is 0 if unknown.
	Columns int
	// Panels are the panels of metrics to show in full.
	Panels []string
}

// Report writes a report. What is least needed stands last, and is the first to be left out.
func Report(out io.Writer, rep *report.Report, style Style) error {
	l := style.Length
	if len(style.Panels) > 0 {
		l.height = math.MaxInt
	}
	findings := findingLines(rep.Findings, style)
	if len(findings) == 0 {
		findings = []string{rep.NoFindings()}
	}
	sections := []section{fixed(append(heading(rep), sourceLines(rep)...)), fixed(findings)}
	for _, t := range rep.Tables() {
		if t.Priority >= l.priority {
			sections = append(sections, tableSection(t, l))
		}
		switch t.ID {
		case "ranks":
			sections = append(sections, section{name: "efficiency", lines: fixed(causeLines(rep)).lines})
		case "kernels":
			sections = append(sections, fixed(counterLines(rep, style)))
		}
	}
	return writeParagraphs(out, fit(sections, l.height)...)
}

func tableSection(t *report.Table, l Length) section {
	rows := slices.Collect(t.Rows)
	s := section{inSentence(t.Title), min(t.Most, l.rows), t.Least, func(limit int) []string {
		return headedLines(t, rows, limit, l.priority)
	}}
	if l.priority == report.Full {
		s.rows = len(rows)
	}
	return s
}

// inSentence lowers the capital of a title, unless it is that of a name.
func inSentence(title string) string {
	if strings.HasPrefix(title, "GPU") || strings.HasPrefix(title, "Python") {
		return title
	}
	return strings.ToLower(title)
}

func writeParagraphs(out io.Writer, paragraphs ...[]string) error {
	writer := bufio.NewWriter(out) // which keeps its first error
	gap := ""
	for _, lines := range paragraphs {
		for i, line := range lines {
			_, _ = writer.WriteString(onlyIf(i == 0, gap) + line + "\n")
			gap = "\n"
		}
	}
	return writer.Flush()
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
	return runHeading(run, facts)
}

func runHeading(run report.RunSummary, facts string) []string {
	return []string{fmt.Sprintf("%s  (%s)", shorten(run.Title(), screenWidth-len(facts)-4), facts)}
}

// sourceLines says what was read of other tools' files, and how the ranks were told.
func sourceLines(rep *report.Report) []string {
	if !rep.Run.Foreign || len(rep.Ranks) == 0 {
		return nil
	}
	files := map[string]bool{}
	skipped := 0
	for _, r := range rep.Ranks {
		recording := scalar.OrZero(r.Recording)
		skipped += recording.Skipped
		for _, file := range recording.Files {
			files[file] = true
		}
	}
	lead := scalar.OrZero(rep.Ranks[0].Recording)
	text := words.List(rep.Run.Formats, 4) + ", " + words.Count(len(files), "file") +
		onlyIf(skipped > 0, ", "+words.Count(skipped, "record")+" skipped")
	if len(lead.GPUs) > 0 {
		text += "; " + shorten(lead.GPUs[0], 30)
	}
	evidence := scalar.OrZero(lead.RankEvidence)
	return wrap("  ", fmt.Sprintf("%s; rank %d: %s", text, rep.Ranks[0].Rank, shorten(evidence, 60)))
}

var severityColours = map[finding.Severity]string{finding.Error: "1;31", finding.Warning: "1;33", finding.Info: "1"}

// findingLines always shows the first finding with its fix. Further summaries come next, then fixes and evidence.
func findingLines(findings []finding.Finding, style Style) []string {
	room := style.Length.findingLines
	width := min(screenWidth, max(narrowestScreen, cmp.Or(style.Columns, screenWidth)))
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
		lines := wrapTo(width, "  ", label+" "+f.Summary)
		lines[0] = lines[0][2:]
		if style.Colour {
			lines[0] = fmt.Sprintf("\x1b[%sm%s\x1b[0m%s", severityColours[f.Severity], label,
				lines[0][min(len(label), len(lines[0])):])
		}
		if i == 0 {
			lines = append(lines, wrapTo(width, "  fix: ", f.Fix)...)
			room = max(room, len(lines))
		}
		if !add(i, lines) {
			blocks = blocks[:i]
			break
		}
	}
	for i, f := range findings[:len(blocks)] {
		if i > 0 {
			add(i, wrapTo(width, "  fix: ", f.Fix))
		}
		for _, evidence := range lists.First(f.Evidence, style.Length.evidence) {
			if !strings.Contains(f.Summary, evidence) && !add(i, wrapTo(width, "  - ", evidence)) {
				break
			}
		}
	}
	lines := slices.Concat(blocks...)
	return append(lines, hiddenLines(findings[len(blocks):])...)
}

// hiddenLines counts the findings that have no room. It names the gaps among them, on which all figures depend.
func hiddenLines(hidden []finding.Finding) []string {
	if len(hidden) == 0 {
		return nil
	}
	var gaps []string
	for _, f := range hidden {
		if f.IsGap() && f.Severity != finding.Info && !slices.Contains(gaps, string(f.ID)) {
			gaps = append(gaps, string(f.ID))
		}
	}
	return append(onlyIf(len(gaps) > 0, wrap("", "The data is incomplete: "+strings.Join(gaps, ", "))),
		fmt.Sprintf("(%s; `report --all` shows everything)", words.Count(len(hidden), "more finding")))
}

func onlyIf[T any](condition bool, value T) (zero T) {
	if condition {
		return value
	}
	return zero
}

func optional[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}
