package python

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
)

func withEachVersion(t *testing.T, test func(t *testing.T, minor int, home string)) {
	for minor := range layouts() {
		t.Run(fmt.Sprint("3.", minor), func(t *testing.T) {
			name := fmt.Sprint("python3.", minor)
			if minor == 12 {
				name = "torch"
			}
			test(t, minor, filepath.Dir(filepath.Dir(need.Tool(t, name+"/bin/python3"))))
		})
	}
}

func output(t *testing.T, args ...string) []byte {
	t.Helper()
	text, err := exec.Command(args[0], args[1:]...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", args, err, text)
	}
	return text
}

func TestLayoutsAreThoseOfTheHeaders(t *testing.T) {
	need.Commands(t, "gcc")
	withEachVersion(t, func(t *testing.T, minor int, home string) {
		program := filepath.Join(t.TempDir(), "layout")
		output(t, "gcc", "-I", fmt.Sprint(home, "/include/python3.", minor), "testdata/layout.c", "-o", program)
		row := string(output(t, program))
		ours := reflect.ValueOf(layouts()[minor])
		for i := range ours.NumField() {
			name := " " + ours.Type().Field(i).Name + ": "
			value := ours.Field(i).Uint()
			if !strings.Contains(" "+row, fmt.Sprint(name, value, ",")) && (value != 0 || strings.Contains(" "+row, name)) {
				t.Errorf("we have%s%d, and the headers: %s", name, value, row)
			}
		}
	})
}

// printTables prints what the interpreter itself makes of the line tables of a large module.
const printTables = `
import argparse, dis, json
def walk(code):
    starts = ([(start, line or 0) for start, _, line in code.co_lines()] if hasattr(code, "co_lines")
              else dis.findlinestarts(code))
    table = code.co_linetable if hasattr(code, "co_linetable") else code.co_lnotab
    yield {"Table": list(table), "First": code.co_firstlineno, "Starts": list(dict(starts).items())}
    for inner in code.co_consts:
        if hasattr(inner, "co_code"):
            yield from walk(inner)
print(json.dumps(list(walk(compile(open(argparse.__file__).read(), "", "exec")))))
`

func TestLinesAreThoseOfTheInterpreter(t *testing.T) {
	withEachVersion(t, func(t *testing.T, minor int, home string) {
		var codes []struct {
			Table  []byte
			First  int
			Starts [][2]int
		}
		if err := json.Unmarshal(output(t, home+"/bin/python3", "-c", printTables), &codes); err != nil || len(codes) < 100 {
			t.Fatalf("%d code objects: %v", len(codes), err)
		}
		for _, code := range codes {
			for _, start := range code.Starts {
				if got := lineOf(minor, code.Table, code.First, start[0]); got != start[1] {
					t.Fatalf("offset %d of the code at line %d has line %d, want %d", start[0], code.First, got, start[1])
				}
			}
		}
	})
}
