package probe

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/rankprof/rankprof/internal/record/sample/python"
)

// pythonCode describes a Python function. The first three are ids of texts, or 0.
type pythonCode struct {
	name, file, lines uint32
	minor, firstLine  uint32
}

// pythonLayout gives the type its name in C.
type pythonLayout python.Layout

// pythonTable declares the layouts in C, by minor version.
func pythonTable() string {
	text := cStruct[pythonCode]() + cStruct[pythonLayout]() + "static const struct python_layout python_layouts[] = {\n"
	layouts := python.Layouts()
	for _, minor := range slices.Sorted(maps.Keys(layouts)) {
		text += fmt.Sprintf("    [%d] = {", minor)
		for _, field := range reflect.ValueOf(layouts[minor]).Fields() {
			text += fmt.Sprintf("%d, ", field.Uint())
		}
		text += "},\n"
	}
	return text + "};\n"
}
