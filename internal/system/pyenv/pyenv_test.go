package pyenv

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/system/loader"
)

func TestSearchPathIsPythonsOwn(t *testing.T) {
	need.Commands(t, "/usr/bin/python3")
	dir := t.TempDir()
	pythons := []string{"/usr/bin/python3", need.Tool(t, "torch/bin/python")}
	for name, flag := range map[string]string{"closed": "--symlinks", "open": "--system-site-packages"} {
		if output, err := exec.Command("/usr/bin/python3", "-m", "venv", "--without-pip", flag,
			filepath.Join(dir, name)).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
		pythons = append(pythons, filepath.Join(dir, name, "bin/python"))
	}
	env := map[string]string{"HOME": dir, "PYTHONPATH": dir}
	getenv := func(name string) string { return env[name] }
	files := loader.NewSystem("", getenv)
	resolved := func(folders []string) (reals []string) {
		for _, folder := range folders {
			if real := files.Real(folder); real != "" && !slices.Contains(reals, real) {
				reals = append(reals, real)
			}
		}
		return reals
	}
	for _, python := range pythons {
		command := exec.Command(python, "-c", "import sys; print(*sys.path[1:])")
		command.Env = []string{"HOME=" + dir, "PYTHONPATH=" + dir}
		output, err := command.Output()
		if got, want := resolved(SearchPath(files, python, getenv)), resolved(strings.Fields(string(output))); err != nil ||
			!slices.Equal(got, want) {
			t.Errorf("%s: %v\ngot  %q\nwant %q", python, err, got, want)
		}
	}
}

func TestLoadsFollowImportsInOrder(t *testing.T) {
	root := t.TempDir()
	for path, text := range map[string]string{
		"pkg/__init__.py": "\uFEFF\"\"\"Use it so:\r\nimport never\r\n\"\"\"\r\n" + `import ctypes, first as f  # import never
ctypes.CDLL(os.path.join(here, "libdeps.so"), mode=ctypes.RTLD_GLOBAL)
from .sub import (
    second,
    name,
)
def later(
    x,
):
    import never
if TYPE_CHECKING:
    import never
try:
    from . import maybe, sure
except ImportError:
    import never
from pkg \
    import sure
`,
		"pkg/sub/__init__.py": "from ..sub.deep import *\n",
		"pkg/sub/deep.so":     "", "pkg/sub/second.abi3.so": "", "pkg/lib/libdeps.so": "", "pkg/maybe.so": "",
		"pkg/sure.so": "", "pkg/lazy.so": "",
		"first.cpython-312-x86_64-linux-gnu.so": "", "first_other.so": "", "never.so": "",
	} {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal(path, err)
		}
	}
	importer := NewImporter(loader.NewSystem(root, os.Getenv), []string{"/"})
	if !importer.Import("pkg") || importer.Import("absent") {
		t.Error("wrong modules")
	}
	const want = "[{/first.cpython-312-x86_64-linux-gnu.so false false} {/pkg/lib/libdeps.so true false} " +
		"{/pkg/sub/deep.so false false} " +
		"{/pkg/sub/second.abi3.so false false} {/pkg/maybe.so false true} {/pkg/sure.so false false} {/pkg/lazy.so " +
		"false true}]"
	if got := fmt.Sprint(importer.Loads()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
