package text

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/site/install"
)

func titleOf(c *install.Choice) string {
	return words.Printable(fmt.Sprintf("%s for ROCm %s", strings.TrimSpace(c.Product+" "+scalar.OrZero(c.Version)),
		c.ROCm))
}

// Install writes what was found, and what was or would be installed. Findings are not part of it.
func Install(out io.Writer, result *install.Result) error {
	site := result.Site
	where := optional(site.ROCmRoot, func(root string) string { return " in " + root })
	python := "none"
	if site.Python != nil {
		python = *site.PythonVersion + ", " + *site.Python
	}
	paragraphs := [][]string{slices.Concat(
		wrap("System: ", site.OS), wrap("ROCm:   ", fmt.Sprintf("%s%s (%s)", site.ROCm, where, site.ROCmSource)),
		wrap("Python: ", python),
	)}
	for _, c := range result.Tools {
		paragraphs = append(paragraphs, choiceLines(c))
	}
	if modules := lists.Where(result.Tools, func(c *install.Choice) bool { return c.Module != nil }); len(modules) > 0 {
		prefix := *modules[0].Prefix
		load := []string{"module", "load"}
		for _, c := range modules {
			load = append(load, *c.Module)
		}
		paragraphs = append(paragraphs, []string{
			"`rankprof run --with` finds what is installed here by itself. For the commands in your shell, either of:",
			"  " + words.Command(".", prefix+"/env.sh"), "  " + words.Command("module", "use", prefix+"/modulefiles") + "; " +
				words.Command(load...),
		})
	}
	return writeParagraphs(out, paragraphs...)
}

var verbs = map[install.Status]string{
	install.Planned: "Would install", install.Unchanged: "Already installed:", install.AtSite: "Already at this site:",
}

func choiceLines(c *install.Choice) []string {
	lines := append([]string{cmp.Or(verbs[c.Status], "Installed") + " " + titleOf(c)}, wrap("  why:      ", c.Reason)...)
	if c.Prefix != nil {
		lines = append(lines, wrap("  prefix:   ", *c.Prefix)...)
	}
	if len(c.Commands) > 0 {
		lines = append(lines, wrap("  commands: ", strings.Join(c.Commands, " "))...)
	}
	if c.Status == install.AtSite {
		return append(lines, "  --force installs another all the same.")
	}
	if c.Status == install.Unchanged {
		return lines
	}
	if len(c.SiteHas) > 0 {
		lines = append(lines, wrap("  site has: ", strings.Join(c.SiteHas, ", "))...)
	}
	lines = append(lines, checkedLines(c)...)
	return append(lines, tableLines(&report.Table{Rows: report.RowsOf(withTotal(c.Packages)), Columns: []report.Column{
		report.Field("name", "package", report.Name),
		report.Field("size", "size", report.Bytes),
		report.Field("unpacked_size", "unpacked", report.Bytes),
		report.Field("url", "from", report.Text),
	}})...)
}

// checkedLines says how the files were verified, which need not be the same for all.
func checkedLines(c *install.Choice) (lines []string) {
	var sources, unverified []string
	for _, p := range c.Packages {
		if p.VerifiedBy == nil {
			unverified = append(unverified, p.File())
		} else if !slices.Contains(sources, *p.VerifiedBy) {
			sources = append(sources, *p.VerifiedBy)
		}
	}
	if len(sources) > 0 {
		exceptions := onlyIf(len(unverified) > 0, ", but not "+words.List(unverified, 4))
		return wrap("  checked:  ", "against "+words.List(sources, 2)+exceptions)
	} else if c.Status == install.Installed {
		return []string{"  checked:  against nothing, as no checksum came with it; --sha256 takes one"}
	}
	return nil
}

// withTotal adds a row of sums. A sum is unknown if any of its parts is.
func withTotal(packages []*install.Package) []*install.Package {
	if len(packages) < 2 {
		return packages
	}
	total := &install.Package{URL: " "}
	total.Name = "total"
	total.Size = new(int64)
	total.UnpackedSize = new(int64)
	for _, p := range packages {
		total.Size = scalar.Sum(total.Size, p.Size)
		total.UnpackedSize = scalar.Sum(total.UnpackedSize, p.UnpackedSize)
	}
	return append(slices.Clone(packages), total)
}

// Installs writes the table of --list.
func Installs(out io.Writer, result *install.Result) error {
	if len(result.Tools) == 0 {
		return writeParagraphs(out, []string{"Nothing is installed."})
	}
	return writeParagraphs(out, tableLines(&report.Table{Rows: report.RowsOf(result.Tools), Columns: []report.Column{
		report.Field("tool", "tool", report.Name),
		report.Field("rocm", "ROCm", report.Text),
		report.Field("product", "product", report.Text),
		report.Field("version", "version", report.Text),
		report.Field("prefix", "prefix", report.Text),
	}}))
}

// Removals writes what --remove did or would do.
func Removals(out io.Writer, result *install.Result) error {
	var lines []string
	for _, c := range result.Tools {
		verb := "Removed"
		if c.Status == install.Planned {
			verb = "Would remove"
		}
		lines = append(lines, fmt.Sprintf("%s %s from %s", verb, titleOf(c), words.Printable(*c.Prefix)))
	}
	return writeParagraphs(out, lines)
}
