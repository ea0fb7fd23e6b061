package text

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rankprof/rankprof/internal/analysis/compare"
	"github.com/rankprof/rankprof/internal/base/lists"
	"github.com/rankprof/rankprof/internal/base/words"
)

// differenceLines gives each difference a line, or three if one is too short. Values are never cut.
func differenceLines[Row any](title string, list []Row, rows int, parts func(Row) (name, from, to string)) []string {
	if len(list) == 0 {
		return nil
	} else if len(list) > rows {
		title += fmt.Sprintf(" (%d of %d)", rows, len(list))
	}
	lines := []string{title}
	for _, row := range lists.First(list, rows) {
		name, from, to := parts(row)
		name = words.Printable(name)
		from = words.Printable(from)
		to = words.Printable(to)
		if line := fmt.Sprintf("  %s: %s -> %s", name, from, to); utf8.RuneCountInString(line) <= screenWidth {
			lines = append(lines, line)
		} else {
			lines = append(lines, "  "+name+":", "       "+from, "    -> "+to)
		}
	}
	return lines
}

func valueList(values []string, none string, rows int) string {
	switch {
	case len(values) == 0:
		return none
	case len(values) == 1 && values[0] == "":
		return "(empty)"
	}
	return words.List(values, rows)
}

// settingLines shows more rows than a table does, since one of them is often the cause.
func settingLines(changes []compare.SettingChange, rows int) []string {
	return differenceLines("Settings", changes, max(rows, 3*comparisonRows),
		func(c compare.SettingChange) (name, from, to string) {
			from = valueList(c.Base, "(unset)", rows)
			to = valueList(c.New, "(unset)", rows)
			if rows != Everything.rows && max(len(from), len(to)) > screenWidth && len(c.Base) == 1 && len(c.New) == 1 {
				from, to = withoutShared(from, to), withoutShared(to, from)
			}
			return c.Name, from, to
		})
}

// withoutShared shortens a list such as LD_LIBRARY_PATH to the entries that the other lacks, if there are any.
func withoutShared(list, other string) string {
	entries := strings.Split(list, ":")
	others := strings.Split(other, ":")
	for i, entry := range entries {
		if slices.Contains(others, entry) {
			entries[i] = "..."
		}
	}
	entries = slices.Compact(entries)
	if len(entries) == 1 {
		return list
	}
	return strings.Join(entries, ":")
}

func libraryLines(changes []compare.LibraryChange, rows int) []string {
	return differenceLines("Libraries", changes, rows, func(c compare.LibraryChange) (name, from, to string) {
		from = valueList(c.Base, "(not loaded)", rows)
		to = valueList(c.New, "(not loaded)", rows)
		if from == to {
			to = "another build at that path"
		}
		return c.Name + onlyIf(c.State == compare.Moved, " (the same build)"), from, to
	})
}

func oneSidedLines(list []compare.OneSided) (lines []string) {
	for _, run := range []string{"base", "new"} {
		var names []string
		for _, item := range list {
			if item.Run == run {
				names = append(names, item.What)
			}
		}
		if len(names) > 0 {
			lines = append(lines, wrap("", fmt.Sprintf("Not compared, since only %s has them: %s.", strings.ToUpper(run),
				strings.Join(names, ", ")))...)
		}
	}
	return lines
}
