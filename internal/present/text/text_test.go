package text

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/finding"
	ourcsv "github.com/rankprof/rankprof/internal/present/csv"
	"github.com/rankprof/rankprof/internal/report"
)

// crowded fills every section and column, with text from name.
func crowded(size int, name string) *report.Report {
	long := new(int64(888e9))
	rep := &report.Report{
		Run: report.RunSummary{Command: []string{name, strings.Repeat("x", 300)}, Hosts: size, WallNS: long},
	}
	for rank := range size {
		rep.Ranks = append(rep.Ranks, report.RankReport{
			Rank: rank, Host: &name, Signal: new("SIGSEGV"), WallNS: long, OutsideNS: new(*long - int64(rank)), MPINS: long,
			GPUCallsNS: long,
			WaitNS:     long, CausedWaitNS: long, CPUNS: long, PeakBytes: long, WaitCoverage: new(0.5), Threads: 2,
			Calls: []report.CallTotal{{Name: name, Calls: 1}},
		})
	}
	rep.Time = &report.TimeParts{
		ComputeNS: *long, GPUNS: *long, IONS: *long, BlockedNS: *long, StarvedNS: *long, WaitNS: *long, TransferNS: *long,
		UnknownNS: *long,
	}
	rep.Ranks[0].Time = rep.Time
	rep.Replay = &report.Replay{}
	rep.Efficiency = &report.Efficiency{}
	rep.Clocks = &report.ClockReport{Hosts: make([]report.HostClock, size), ErrorNS: long}
	rep.CriticalPath = &report.CriticalPath{TotalNS: *long}
	rep.Traffic = &report.Traffic{}
	for range 50 {
		rep.CriticalPath.Ranks = append(rep.CriticalPath.Ranks, report.PathShare{Rank: size - 1, TotalNS: *long / 5})
		rep.Traffic.Pairs = append(rep.Traffic.Pairs, report.Flow{From: size - 1, Messages: 1e10, Bytes: *long})
		call := report.CallSpread{
			CallTotal: report.CallTotal{Name: name, Calls: 1e10, Bytes: long}, MinNS: *long, MeanNS: *long, MaxNS: *long,
			MaxRank: size - 1,
		}
		rep.Calls = append(rep.Calls, call)
		rep.Ranges = append(rep.Ranges, call)
		rep.Sites = append(rep.Sites, report.SiteTotal{
			Call: name, Function: &name, File: &name, Line: new(10000), Calls: 1e10, TotalNS: *long, WaitNS: long,
		})
		rep.Files = append(rep.Files, report.FileTotal{Path: name, Calls: 1e10, Bytes: *long, TotalNS: *long})
		rep.Regions = append(rep.Regions, report.ParallelTotal{Function: name, File: &name, Calls: 1e10, TotalNS: *long})
		text := strings.Repeat("word ", 30) + name
		rep.Findings = append(rep.Findings, finding.Finding{
			ID: finding.Straggler, Severity: finding.Warning, Summary: text, Fix: text, Evidence: []string{name + "."},
			Ranks: []int{size / 3}, GainNS: long,
		})
	}
	return rep
}

func text(rep *report.Report, style Style) string {
	var out strings.Builder
	_ = Report(&out, rep, style)
	return out.String()
}

func TestTextFitsOneScreen(t *testing.T) {
	for _, size := range []int{4, 4000} {
		got := text(crowded(size, strings.Repeat("n", 60)), Style{Length: Screen})
		lines := strings.Split(strings.TrimSpace(got), "\n")
		for _, line := range lines {
			if utf8.RuneCountInString(line) > screenWidth {
				t.Errorf("too wide: %s", line)
			}
		}
		if len(lines) > 45 || !strings.Contains(got, fmt.Sprintf(" %d  nnn", size/3)) {
			t.Errorf("%d lines, which must show the rank at fault:\n%s", len(lines), got)
		}
	}
}

func TestEverythingShowsEveryRank(t *testing.T) {
	if got := strings.Count(text(crowded(300, "n"), Style{Length: Everything}), "SIGSEGV"); got != 300 {
		t.Errorf("got %d ranks", got)
	}
}

func TestColourChangesNoText(t *testing.T) {
	report := crowded(4, "n")
	coloured := text(report, Style{Length: Short, Colour: true})
	if plain := text(report, Style{Length: Short}); coloured == plain ||
		strings.NewReplacer("\x1b[1;33m", "", "\x1b[0m", "").Replace(coloured) != plain {
		t.Errorf("got:\n%s", coloured)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringOf(rapid.RuneFrom([]rune("=+-@\t\n\x1b\u202e\", aé"))).Draw(t, "name")
		report := crowded(2, name)
		if got := text(report, Style{Length: Screen}); strings.ContainsFunc(got, func(r rune) bool {
			return r != '\n' && !unicode.IsPrint(r)
		}) {
			t.Fatalf("a control character in %q", got)
		}
		for _, table := range ourcsv.Tables() {
			var out strings.Builder
			_ = ourcsv.Write(&out, report, table)
			records, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
			if err != nil {
				t.Fatal(err)
			}
			for _, record := range records {
				for _, cell := range record {
					if strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
						t.Fatalf("a formula in %s: %q", table, cell)
					}
				}
			}
			want := strings.ReplaceAll(name, "\x1b", `\x1b`)
			if table == "calls" && strings.TrimPrefix(records[1][1], "'") != want {
				t.Fatalf("got %q", records[1][1])
			}
		}
	})
}

func TestAWarningOfIncompleteDataStaysOnTheScreen(t *testing.T) {
	rep := crowded(4, "n")
	rep.Findings = append(rep.Findings, finding.Finding{ID: finding.RecordingLost, Severity: finding.Warning})
	for _, length := range []Length{Short, Screen} {
		if got := text(rep, Style{Length: length}); !strings.Contains(got, "The data is incomplete: recording-lost") {
			t.Errorf("got:\n%s", got)
		}
	}
}
