package text

import (
	"slices"
	"strings"
)

// A section is a paragraph of the text report that can be made shorter.
type section struct {
	// name is what the report calls it if it has to be left out; "" if it never is.
	name string
	// rows is how many it shows where there is room, and least how many it is still of use with.
	rows, least int
	lines       func(rows int) []string
}

func fixed(lines []string) section { return section{lines: func(int) []string { return lines }} }

// fit brings sections within a height. It shortens the longest first, and then leaves out the last.
func fit(all []section, height int) [][]string {
	var sections []section
	var longest [][]string
	for _, s := range all {
		if lines := s.lines(s.rows); len(lines) > 0 {
			sections = append(sections, s)
			longest = append(longest, lines)
		}
	}
	var leftOut []string
	for {
		paragraphs := slices.Clone(longest)
		if len(leftOut) > 0 {
			paragraphs = append(paragraphs, wrap("", "`report --all` also shows: "+strings.Join(leftOut, ", ")))
		}
		if shrink(sections, paragraphs, height) {
			return paragraphs
		}
		last := len(sections) - 1
		for last >= 0 && sections[last].name == "" {
			last--
		}
		if last < 0 {
			return paragraphs
		}
		leftOut = slices.Insert(leftOut, 0, sections[last].name)
		sections = slices.Delete(sections, last, last+1)
		longest = slices.Delete(longest, last, last+1)
	}
}

// shrink rewrites paragraphs with fewer rows, and reports whether that was enough.
func shrink(sections []section, paragraphs [][]string, height int) bool {
	sections = slices.Clone(sections)
	for len(slices.Concat(paragraphs...))+len(paragraphs)-1 > height {
		longest := -1
		for i, s := range sections {
			if s.rows > s.least && (longest < 0 || s.rows-s.least >= sections[longest].rows-sections[longest].least) {
				longest = i
			}
		}
		if longest < 0 {
			return false
		}
		s := &sections[longest]
		s.rows--
		paragraphs[longest] = s.lines(s.rows)
	}
	return true
}
