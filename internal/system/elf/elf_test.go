package elf

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/base/need"
)

// sample builds a small library with every table that the reader knows.
func sample(t testing.TB, hashStyle string) []byte {
	need.Commands(t, "gcc")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "map"), []byte("V1 { global: shown; local: *; };"), 0o600); err != nil {
		t.Fatal(err)
	}
	gcc := exec.Command("gcc", "-w", "-shared", "-fPIC", "-nostartfiles", "-x", "c", "-", "-o", "lib.so",
		"-Wl,-soname,libs.so.1,-rpath,$ORIGIN,--version-script,map,-z,noseparate-code,-z,norelro,--hash-style="+hashStyle)
	gcc.Dir = dir
	gcc.Stdin = strings.NewReader(
		"extern int data; int kept(void) { return data; } int shown(char *s) { return puts(s) + absent(); }")
	if output, err := gcc.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	data, err := os.ReadFile(filepath.Join(dir, "lib.so"))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestReadsALibraryWithEitherHashTable(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		f, err := Parse(sample(t, style))
		if err != nil {
			t.Fatal(err)
		}
		imports, _ := f.Imports()
		var calls, data []string
		for _, wanted := range imports {
			if wanted.IsCall {
				calls = append(calls, wanted.String())
			} else {
				data = append(data, wanted.String())
			}
		}
		slices.Sort(calls)
		if f.Soname != "libs.so.1" || f.Machine != elf.EM_X86_64 || f.IsProgram() ||
			!slices.Equal(f.Needed, []string{"libc.so.6"}) ||
			!slices.Equal(calls, []string{"absent", "puts@GLIBC_2.2.5"}) || !slices.Equal(data, []string{"data"}) {
			t.Errorf("%s: got %s, %v, %v, %v", style, f.Soname, f.Needed, calls, data)
		}
		if !slices.Equal(f.VersionsOf("shown"), []string{"V1"}) || f.Exports("kept") || f.Exports("puts") ||
			!f.DefinesPrivately("kept") || f.DefinesPrivately("shown") {
			t.Errorf("%s: wrong exports", style)
		}
	}
}

// exercise calls everything that reads the file, and checks that an accepted file's answers agree.
func exercise(t rapid.TB, data []byte) {
	f, err := Parse(data)
	if (f == nil) == (err == nil) {
		t.Fatalf("got %v and %v", f, err)
	}
	if err != nil {
		return
	}
	imports, _ := f.Imports()
	for i := range imports {
		f.Provides(&imports[i])
	}
	if f.Exports("shown") && (len(f.VersionsOf("shown")) == 0 || f.DefinesPrivately("shown")) {
		t.Fatalf("shown is both exported and not")
	}
	if extent, has := f.Section(".text"); has && extent.Offset+extent.Size > int64(len(data)) ||
		len(f.ConstantData()) > len(data) {
		t.Fatalf("a section lies outside the file")
	}
}

func TestDamageNeverPanics(t *testing.T) {
	for _, style := range []string{"gnu", "sysv"} {
		whole := sample(t, style)
		for size := range whole {
			exercise(t, whole[:size:size])
		}
		for at := range whole {
			for _, value := range []byte{0, 1, 0x7f, 0xff} {
				damaged := slices.Clone(whole)
				damaged[at] = value
				exercise(t, damaged)
			}
		}
		rapid.Check(t, func(t *rapid.T) {
			damaged := slices.Clone(whole)
			for _, at := range rapid.SliceOfN(rapid.IntRange(0, len(whole)/8-1), 1, 8).Draw(t, "words") {
				le.PutUint64(damaged[8*at:], rapid.Uint64().Draw(t, "value"))
			}
			exercise(t, damaged)
		})
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample(f, "gnu"))
	f.Add(sample(f, "sysv"))
	f.Fuzz(func(t *testing.T, data []byte) { exercise(t, data) })
}
