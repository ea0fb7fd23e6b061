package probe

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/environ"
	"github.com/rankprof/rankprof/internal/base/need"
)

// parameterPatterns says how a header must declare the argument in each role.
var parameterPatterns = map[rune]string{
	'b': `void`, 'n': `^(const )?(int|MPI_Count|size_t) \w+$`, 'v': `(int|MPI_Count) \w+\[`,
	't': `^(MPI_Datatype|ncclDataType_t) \w+$`,
	'w': `MPI_Datatype \w+\[`, 'p': `^int (dest|source|target_rank|rank|peer)$`, 'r': `^int root$`,
	'g': `^int (send|recv)?tag$`,
	's': `MPI_Status \*`, 'c': `^(MPI_Comm|ncclComm_t) \w+$`, 'x': `^MPI_(Win|File) \w+$`,
	'o': `MPI_(Comm|Win|File|Request) ?\*`, 'h': `MPI_(Comm|Request|Datatype|Group|Win|File)( ?\*| \w+\[)`, '.': ``,
	'k': `^int (in)?count$`, 'f': `^int \*flag$`, 'u': `^int \*outcount$`, 'i': `^int (\*inde?x|array_of_indices\[\])$`,
	'a': `char \*`,
	'z': `^MPI_Status `,
}

// checkAgainst compares the table with a header's prototypes, and returns how many it found.
func checkAgainst(t *testing.T, header string) (found int) {
	t.Helper()
	header = strings.Join(strings.Fields(header), " ")
	for _, s := range Symbols() {
		_, rest, declared := strings.Cut(header, " "+s.Symbol+"(")
		list, _, _ := strings.Cut(rest, ")")
		if !declared || s.library == &files || s.signature == withUniqueID {
			continue
		}
		found++
		parameters := slices.DeleteFunc(strings.Split(list, ","), func(p string) bool { return p == "void" || p == "" })
		if len(parameters) != len(s.signature) {
			t.Errorf("%s has the signature %q, but the parameters %q", s.Symbol, s.signature, list)
			continue
		}
		for i, role := range strings.ToLower(s.signature) {
			parameter := strings.TrimSpace(parameters[i])
			wrongWidth := s.class.IsMPI() && (role == 'n' || role == 'v') &&
				strings.Contains(parameter, "MPI_Count") != (s.Symbol == s.Name+"_c")
			if wrongWidth || !regexp.MustCompile(parameterPatterns[role]).MatchString(parameter) {
				t.Errorf("%s: %q cannot have the role %c", s.Symbol, parameter, s.signature[i])
			}
		}
	}
	return found
}

func TestTableAgreesWithMPIHeaders(t *testing.T) {
	for compiler, atLeast := range map[string]int{"mpicc.mpich": 300, "mpicc.openmpi": 170} {
		t.Run(compiler, func(t *testing.T) {
			need.Commands(t, compiler)
			command := exec.Command(compiler, "-E", "-P", "-x", "c", "-")
			command.Stdin = strings.NewReader("#include <mpi.h>\n")
			header, err := command.Output()
			if err != nil {
				t.Fatal(err)
			}
			if found := checkAgainst(t, string(header)); found < atLeast {
				t.Errorf("only %d functions were found", found)
			}
		})
	}
}

func TestTableAgreesWithNCCLHeader(t *testing.T) {
	header, err := os.ReadFile(need.Tool(t, "nccl/include/nccl.h"))
	if err != nil {
		t.Fatal(err)
	}
	withoutComments := regexp.MustCompile(`(?s)/\*.*?\*/`).ReplaceAllString(string(header), "")
	if found := checkAgainst(t, withoutComments); found < 15 {
		t.Errorf("only %d functions were found", found)
	}
}

func TestSymbolsAreUnique(t *testing.T) {
	symbols := Symbols()
	for i := 1; i < len(symbols); i++ {
		if symbols[i-1].Symbol == symbols[i].Symbol {
			t.Errorf("%s is in the table twice", symbols[i].Symbol)
		}
	}
}

func TestUnloadUndoesPreload(t *testing.T) {
	memory := &Memory{path: "/proc/1/fd/254", libraryPath: "/proc/1/fd/253"}
	for _, env := range [][]string{{"A=1"}, {"A=1", "ASAN_OPTIONS=detect_leaks=0", "LD_PRELOAD=/a.so /b.so"}} {
		preloaded := memory.Preload(memory.Preload(env))
		if value := environ.Get(preloaded, "LD_PRELOAD"); strings.Count(value, memory.libraryPath) != 1 ||
			!strings.HasSuffix(value, memory.libraryPath) {
			t.Errorf("the probe must be last, and there once: %q", value)
		}
		if got := slices.Sorted(slices.Values(Unload(preloaded))); !slices.Equal(got, env) {
			t.Errorf("got %q, want %q", got, env)
		}
	}
}
