package html

import (
	"encoding/json"
	stdhtml "html"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/present/text"
	"github.com/rankprof/rankprof/internal/report"
)

func pageOf(t rapid.TB, rep *report.Report) string {
	var page strings.Builder
	if err := Write(&page, rep, &views.Views{Overview: &views.Overview{}}, model.Filter{}); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestAnyWordsStayText(t *testing.T) {
	pieces := []string{
		"</script>", "<!--", "<script>", "-->", "</h3>", "&amp;", `"`, "'", `\`, "{{.}}", "\u2028", "é", "a b",
	}
	reportWith := func(text string) *report.Report {
		rep := &report.Report{Findings: []finding.Finding{{Summary: text, Fix: text, Evidence: []string{"see " + text}}}}
		rep.Run.Path = text
		rep.Kernels = []report.KernelReport{{KernelTotal: report.KernelTotal{Name: text}}}
		return rep
	}
	tags := strings.Count(pageOf(t, reportWith("plain")), "<")
	parts := regexp.MustCompile(`(?s)<h3>(.*?)</h3>.*?<script type="application/json">(.*?)</script>`)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 6).Draw(t, "pieces"), "")
		page := pageOf(t, reportWith(text))
		found := parts.FindStringSubmatch(page)
		kernels := table{}
		if err := json.Unmarshal([]byte(found[2]), &kernels); err != nil {
			t.Fatal(err)
		}
		if strings.Count(page, "<") != tags || stdhtml.UnescapeString(found[1]) != text ||
			kernels.Columns[0].Cells[0] != text {
			t.Fatalf("the finding became %q, and the kernel %q", found[1], kernels.Columns[0].Cells[0])
		}
	})
}

func TestFindingsLinkOnlyToWhatThePageHas(t *testing.T) {
	rep := &report.Report{Ranks: []report.RankReport{{Rank: 4}, {Rank: 5}}, Findings: []finding.Finding{
		{ID: finding.Straggler, Ranks: []int{5}},
		{ID: finding.Straggler, Ranks: []int{9}},
		{ID: finding.SharedCores, Ranks: []int{4, 5}},
		{ID: "top-kernel"},
	}}
	var got []string
	for _, f := range shownFindings(rep, []*section{{ID: "ranks"}, {ID: "timeline"}}) {
		var targets []string
		for _, l := range f.Links {
			targets = append(targets, l.Target)
		}
		got = append(got, strings.Join(targets, " "))
	}
	if want := []string{"#timeline/5 #ranks/5", "#timeline #ranks", "#ranks", "#ranks"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALongTableSaysWhatItLeavesOut(t *testing.T) {
	cut := tableOf(&report.Table{
		Rows:    report.RowsOf(make([]report.CallSpread, maxRows+1)),
		Columns: []report.Column{report.Field("calls", "count", report.Count)},
	}, nil)
	if len(cut.Columns[0].Cells) != maxRows || len(cut.Notes) != 1 || !strings.Contains(cut.Notes[0], "10000 of 10001") {
		t.Errorf("%d rows, with the notes %q", len(cut.Columns[0].Cells), cut.Notes)
	}
}

func TestAKernelsShareIsOfAllKernelsInTextAndOnThePage(t *testing.T) {
	// As after --kernel, which leaves one of the kernels that make up the rank's 1000 ns.
	rep := &report.Report{Ranks: make([]report.RankReport, 1)}
	rep.Ranks[0].GPU = &report.GPUTime{KernelTotalNS: new(int64(1000))}
	rep.Kernels = []report.KernelReport{{KernelTotal: report.KernelTotal{Name: "gemm", TotalNS: new(int64(220))}}}
	var screen strings.Builder
	if err := text.Report(&screen, rep, text.Style{Length: text.Screen}); err != nil {
		t.Fatal(err)
	}
	if !regexp.MustCompile(`gemm .* 22%`).MatchString(screen.String()) {
		t.Errorf("the text:\n%s", &screen)
	}
	if !strings.Contains(pageOf(t, rep), `{"title":"share","unit":"share","cells":[0.22]}`) {
		t.Error("the page has another share")
	}
}
