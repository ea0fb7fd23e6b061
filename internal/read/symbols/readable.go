package symbols

import (
	"regexp"
	"strings"
	"sync"

	"github.com/ianlancetaylor/demangle"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/mangled"
)

// fortranMain is a Fortran program's own name where no debug information tells a better one.
const fortranMain = "MAIN"

// longName is the length beyond which a C++ name loses its template arguments.
const longName = 100

type spelling struct {
	pattern  *regexp.Regexp
	readable string
}

var spellings = sync.OnceValue(func() []spelling {
	return []spelling{
		{regexp.MustCompile(`^(MAIN__|_QQmain)$`), fortranMain},
		{regexp.MustCompile(`^__([a-z][a-z0-9_.]*)_MOD_(\w+)$`), "$1::$2"},           // gfortran
		{regexp.MustCompile(`^_QM([a-z0-9_]+)(?:[SF][a-z0-9_]+)*P(\w+)$`), "$1::$2"}, // LLVM's flang
		{regexp.MustCompile(`^_Q(?:F[a-z0-9_]*)?P(\w+)$`), "$1"},
		{regexp.MustCompile(`^([a-z][a-z0-9_]*)_mp_([a-z0-9_]+)_$`), "$1::$2"},    // Intel
		{regexp.MustCompile(`^([a-z][a-z0-9_]*)\$([a-z][a-z0-9_]*)_$`), "$2::$1"}, // Cray
		{regexp.MustCompile(`^([a-z][a-z0-9_]*[a-z0-9])_$`), "$1"},
		{regexp.MustCompile(`^P(MPI_\w+)$`), "$1"},
		{regexp.MustCompile(`^ompi_mpi_finalize$`), "MPI_Finalize"}, // which only jumps there
		{regexp.MustCompile(`^__GI_(\w+)$`), "$1"},                  // glibc's calls of itself
	}
})

// Compilers split a function into parts and copies, and move its OpenMP regions out of it. All count as the function.
var partEnding = lazy.Regexp(
	`(\.(cold|part|isra|constprop|lto_priv|localalias|llvm|__uniq|_omp_fn|_omp_cpyfn|omp_outlined\w*|\.omp_par|[0-9]+))+$`)

// readable turns a symbol into the name that the source has.
func readable(symbol string) string {
	if len(symbol) > mangled.Longest {
		return symbol
	}
	if whole := partEnding().ReplaceAllString(symbol, ""); whole != "" {
		symbol = whole
	}
	if name := mangled.Demangle(symbol, 14, demangle.NoParams); name != symbol {
		if len(name) > longName {
			name = mangled.Demangle(symbol, 10, demangle.NoParams, demangle.NoTemplateParams, demangle.NoEnclosingParams)
		}
		return strings.ReplaceAll(name, "[abi:cxx11]", "")
	}
	for _, s := range spellings() {
		if s.pattern.MatchString(symbol) {
			return s.pattern.ReplaceAllString(symbol, s.readable)
		}
	}
	return symbol
}
