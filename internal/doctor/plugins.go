package doctor

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/elf"
	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/loader"
)

// hostInterface matches the interfaces that by convention a program exports and no library links:
// those of interpreters, debuggers and sanitizers.
var hostInterface = regexp.MustCompile(`^(_?Py[A-Z_]|Perl(IO)?_|PL_|lua[L]?_|napi_|__(a|t|ub|m|l)san_|__sanitizer_|ps_(p[dgt]|l[gs]et|getpid|get_thread))`)

func isHostInterface(wanted elf.Import) bool {
	return wanted.Version == "" && hostInterface.MatchString(wanted.Name)
}

func isExtension(path string, file *elf.File) bool {
	module, _, _ := strings.Cut(filepath.Base(path), ".")
	return strings.Contains(path, ".cpython-") || strings.HasSuffix(path, ".abi3.so") || file.Exports("PyInit_"+module)
}

var pluginFolder = regexp.MustCompile(`/(plugins?|modules)/|/lib(64|exec)?/(x86_64-linux-gnu/)?[^/]+/`)

// isPlugin recognises a library that is made for dlopen: nothing links it, and its name has no version.
// Its name or its folder sets it apart from ordinary libraries, or a program in view has the symbol.
func (c *checkup) isPlugin(o *loader.Object, wanted elf.Import) bool {
	path := c.shown(o.Path)
	name, folder := filepath.Base(path), filepath.Base(filepath.Dir(path))
	isLinked := func(t target) bool {
		return slices.Contains(t.file.Needed, name) || slices.Contains(t.file.Needed, o.File.Soname)
	}
	if o.Parent != nil || !strings.HasSuffix(name, ".so") || strings.Contains(o.File.Soname, ".so.") || slices.ContainsFunc(c.scanned, isLinked) {
		return false
	}
	inLibraryFolder := slices.Contains([]string{"lib", "lib64", "x86_64-linux-gnu"}, folder) || sitePackages(path) != ""
	return !strings.HasPrefix(name, "lib") || !inLibraryFolder && pluginFolder.MatchString(path) ||
		slices.ContainsFunc(c.scanned, func(t target) bool { return t.file.IsProgram() && t.file.Provides(&wanted) })
}

// judge says whether an undefined symbol is a fault. It is none if an unknown host may provide it.
func (c *checkup) judge(process *loader.Process, o *loader.Object, wanted elf.Import, cause symbolCause) (finding.Severity, bool) {
	switch {
	case process.Main.File.IsProgram() || cause.inOwnLibraries || wanted.Version != "":
		return finding.Error, true
	case o == process.Main && isExtension(o.Path, o.File):
		// Its package may have opened the provider globally; --import can tell.
		return map[bool]finding.Severity{true: finding.Warning, false: finding.Error}[cause.provider != nil], true
	default:
		return finding.Error, !c.isPlugin(o, wanted) && !c.comesWithPlugin(process, o, wanted)
	}
}

// comesWithPlugin recognises a helper library that lies in a plugin's own folder, and shares its host.
func (c *checkup) comesWithPlugin(process *loader.Process, o *loader.Object, wanted elf.Import) bool {
	return o != process.Main && !strings.HasPrefix(filepath.Base(o.Path), "lib") && c.isPlugin(process.Main, wanted)
}
