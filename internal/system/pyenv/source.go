package pyenv

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// A statement is an import, or the mention of a library that may be opened with ctypes.
type statement struct {
	modules  []string // with leading dots if relative
	library  string
	optional bool // it is under a condition, or its failure is caught
}

var (
	importFrom  = lazy.Regexp(`^from\s+([\w.]+)\s*import\b(.*)`)
	libraryName = lazy.Regexp(`['"/](lib[\w.+-]*\.so[\d.]*)['"]`)
	firstWord   = lazy.Regexp(`^[\s(]*([\w.]+)`)
)

type block struct {
	indent            int
	skipped, optional bool
}

// statements finds what runs when a module is imported. It reads lines, not syntax: enough for imports,
// which are plain, and it leaves out the bodies of functions and classes.
func statements(source string) (found []statement) {
	blocks := []block{{indent: -1}}
	for _, line := range logicalLines(source) {
		text := strings.TrimLeft(line, " \t")
		indent := len(line) - len(text)
		for indent <= blocks[len(blocks)-1].indent {
			blocks = blocks[:len(blocks)-1]
		}
		within := blocks[len(blocks)-1]
		if strings.Contains(text, ".so") {
			for _, match := range libraryName().FindAllStringSubmatch(text, -1) {
				found = append(found, statement{library: match[1], optional: within.skipped || within.optional})
			}
		}
		keyword, _, _ := strings.Cut(strings.Replace(text, ":", " ", 1), " ")
		switch {
		case within.skipped:
		case slices.Contains([]string{"def", "async", "class", "except"}, keyword), keyword == "if" &&
			strings.Contains(text, "TYPE_CHECKING"):
			blocks = append(blocks, block{indent: indent, skipped: true})
		case slices.Contains([]string{"if", "elif", "else", "try"}, keyword):
			blocks = append(blocks, block{indent: indent, optional: true})
		case keyword == "import" || keyword == "from":
			for part := range strings.SplitSeq(text, ";") {
				found = append(found, statement{modules: importedBy(strings.TrimSpace(part)), optional: within.optional})
			}
		}
	}
	return found
}

func importedBy(text string) (modules []string) {
	list, isPlain := strings.CutPrefix(text, "import ")
	prefix := ""
	if match := importFrom().FindStringSubmatch(text); match != nil {
		// Each name may be a submodule.
		modules = []string{match[1]}
		prefix = match[1] + "."
		list = match[2]
		if strings.Trim(match[1], ".") == "" {
			prefix = match[1]
		}
	} else if !isPlain {
		return nil
	}
	for item := range strings.SplitSeq(list, ",") {
		if match := firstWord().FindStringSubmatch(item); match != nil {
			modules = append(modules, prefix+match[1])
		}
	}
	return modules
}

// logicalLines drops comments and long strings, and joins the lines of an import.
func logicalLines(source string) (lines []string) {
	var quote string
	continued := false
	for line := range strings.Lines(strings.TrimPrefix(source, "\uFEFF")) {
		line = strings.TrimRight(line, " \r\n")
		if quote != "" {
			if strings.Count(line, quote)%2 == 1 {
				quote = ""
			}
			continue
		}
		line, _, _ = strings.Cut(line, "#")
		for _, mark := range []string{`"""`, `'''`} {
			if quote == "" && strings.Count(line, mark)%2 == 1 {
				quote = mark
			}
		}
		text := strings.TrimSpace(line)
		switch {
		case text == "":
			continue
		case continued:
			lines[len(lines)-1] += " " + strings.TrimSuffix(text, `\`)
		default:
			lines = append(lines, strings.TrimSuffix(line, `\`))
		}
		last := strings.TrimSpace(lines[len(lines)-1])
		isImport := strings.HasPrefix(last, "from ") || strings.HasPrefix(last, "import ")
		continued = isImport && (strings.HasSuffix(text, `\`) || strings.Count(last, "(") > strings.Count(last, ")"))
		// The closing line of a long signature stands at its header's depth, and ends no block.
		if !isImport && strings.ContainsAny(text[:1], ")]}") {
			lines = lines[:len(lines)-1]
		}
	}
	return lines
}
