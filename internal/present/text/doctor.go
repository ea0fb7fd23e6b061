package text

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/site/doctor"
)

// Findings writes findings in full.
func Findings(out io.Writer, findings []finding.Finding, colour bool) error {
	return writeParagraphs(out, findingParagraphs(findings, Style{Length: Everything, Colour: colour})...)
}

func findingParagraphs(findings []finding.Finding, style Style) (paragraphs [][]string) {
	for i := range findings {
		paragraphs = append(paragraphs, findingLines(findings[i:i+1], style))
	}
	return paragraphs
}

// Doctor writes what is in view, if asked to, then the trees, the findings and a verdict.
func Doctor(out io.Writer, result *doctor.Result, withInventory, colour bool) error {
	var paragraphs [][]string
	if in := result.Inventory; withInventory && in != nil {
		paragraphs = append(paragraphs, slices.Concat(
			itemLines("ROCm", in.ROCms), itemLines("GPUs", in.GPUs), itemLines("Profilers", in.Profilers),
			itemLines("MPI", in.MPIs), itemLines("PyTorch", in.Torch), itemLines("Kernel", in.Kernel),
		))
	}
	if result.Build != nil {
		paragraphs = append(paragraphs, itemLines("Found", lists.Where(result.Build.Found,
			func(it doctor.Item) bool { return it.Path != nil })))
	}
	for _, tree := range result.Trees {
		paragraphs = append(paragraphs, append([]string{words.Printable(tree.Name)}, branchLines(tree.Branches, "")...))
	}
	counts := map[finding.Severity]int{}
	for _, f := range result.Findings {
		counts[f.Severity]++
	}
	paragraphs = append(paragraphs, findingParagraphs(result.Findings, Style{Length: Everything, Colour: colour})...)
	checked := "Checked " + words.Count(result.Checked, "file")
	if len(result.Nodes) > 0 {
		checked = "Compared " + words.Count(len(result.Nodes), "node")
	}
	verdict := fmt.Sprintf("%s: %s, %s.", checked, words.Count(counts[finding.Error], "problem"),
		words.Count(counts[finding.Warning], "warning"))
	return writeParagraphs(out, append(paragraphs, []string{verdict})...)
}

func itemLines(title string, items []doctor.Item) []string {
	return wrap(fmt.Sprintf("%-11s", title+":"), cmp.Or(doctor.Summarise(items), "none"))
}

func branchLines(branches []doctor.Branch, indent string) (lines []string) {
	for i, b := range branches {
		joint := "|-- "
		below := "|   "
		if i == len(branches)-1 {
			joint = "`-- "
			below = "    "
		}
		text := fmt.Sprintf("%s => %s [%s]", b.Name, b.Path, b.Reason)
		if b.Path == "" {
			text = strings.TrimSuffix(fmt.Sprintf("%s => not found [%s]", b.Name, b.Reason), " []")
		}
		lines = append(append(lines, indent+joint+words.Printable(text)), branchLines(b.Branches, indent+below)...)
	}
	return lines
}
