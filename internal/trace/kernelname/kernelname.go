// Package kernelname reads the names of GPU kernels: what a reader needs of one, and what kind of work it is.
package kernelname

import (
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/mangled"
	"github.com/rankprof/rankprof/internal/report"
	"github.com/rankprof/rankprof/internal/trace"
)

var (
	noise   = lazy.Regexp(`\(anonymous namespace\)::| \[clone [^\]]*\]|\.kd$| \(\.kd\)$|^"|"$`)
	scope   = lazy.Regexp(`(\w+::)+`)
	word    = lazy.Regexp(`\b[A-Za-z_]\w*`)
	tensile = lazy.Regexp(`^((?:Custom_)?Cijk_A[a-z]+_B[a-z]+_[A-Z0-9]+)_(?:.*?_)?(MT\d+x\d+x\d+)`)
	// What PyTorch, Kokkos, RAJA and rocPRIM wrap around the code that a user would know.
	plumbing = lazy.Regexp(
		`^(.{1,2}|(un)?signed|const|void|bool|char|short|u?int\d*(_t)?|long|float\d*|double|true|false|lambda|operator|` +
			`_*[Hh]alf|_Float16|BFloat16|_*hip_bfloat16|[Cc]omplex|[Aa]rray|[Tt]uple|TensorIterator\w*|` +
			`\w*OffsetCalculator|gpu_\w+|` +
			`(A|B)?UnaryFunctor|BinaryFunctor|ReduceOp|func_wrapper_t|TensorListMetadata|Parallel(For|Reduce|Scan)|` +
			`CombinedFunctorReducer|` +
			`\w*_config|OpaqueType|hip_exec|LoopData)$`)
)

// How long a template's arguments may be to stand as they are: as a rule, and where they tell kernels apart.
const (
	usualArguments   = 36
	tellingArguments = 64
)

// Short drops what a reader can do without: the return type, namespaces and parameters.
// Of long template arguments it keeps the first name that says what the kernel does.
func Short(full string) string { return shortened(full, usualArguments) }

// Telling is Short with longer template arguments, for kernels that would otherwise look alike.
func Telling(full string) string { return shortened(full, tellingArguments) }

// A name may have megabytes. Only its start is looked at, and no short name is longer than a few lines.
const (
	mostLookedAt = 64 << 10
	longestShort = 1 << 10
)

func shortened(full string, maxArguments int) string {
	name := essenceOf(full[:min(len(full), mostLookedAt)], maxArguments)
	if len(name) > longestShort {
		return strings.ToValidUTF8(name[:longestShort], "") + "..."
	}
	return name
}

func essenceOf(full string, maxArguments int) string {
	name := noise().ReplaceAllString(full, "")
	if strings.HasPrefix(name, "_Z") {
		name = noise().ReplaceAllString(mangled.Demangle(name, 12), "")
	}
	if match := tensile().FindStringSubmatch(name); match != nil {
		return match[1] + "_" + match[2]
	}
	function, arguments := splitTemplate(name)
	if function == "" {
		return full
	}
	arguments = scope().ReplaceAllString(arguments, "")
	if len(arguments) > maxArguments {
		words := slices.DeleteFunc(word().FindAllString(arguments, 64), plumbing().MatchString)
		arguments = append(words, "...")[0]
	}
	if arguments == "" {
		return function
	}
	return function + "<" + strings.TrimSpace(arguments) + ">"
}

// splitTemplate finds the function's own name and template arguments in a C++ signature. Other names stay whole.
func splitTemplate(name string) (function, arguments string) {
	if !strings.ContainsAny(name, "(<") && !strings.Contains(name, "::") ||
		strings.Contains(name, " (") && !strings.ContainsAny(name, "<:") {
		return name, ""
	}
	start := 0
	end := len(name)
	depth := 0
	parentheses := 0
	for i, r := range name {
		switch {
		case r == '(' && depth == 0:
			return name[start:min(i, end)], arguments
		case r == '(':
			parentheses++
		case r == ')':
			parentheses--
		case parentheses > 0: // a < or > in here may compare
		case r == '<':
			depth++
			if depth == 1 {
				end = i
				arguments = name[i+1:]
			}
		case r == '>' && depth > 0:
			depth--
			if depth == 0 {
				arguments = name[end+1 : i]
			}
		case depth == 0 && (r == ' ' || r == ':') && i+1 < len(name) && name[i+1] != '(':
			start = i + 1
			end = len(name)
			arguments = ""
		}
	}
	return name[start:end], arguments
}

// Kind tells a kernel's kind by its name.
func Kind(name string) report.KernelKind {
	switch lower := strings.ToLower(name); {
	case strings.Contains(lower, "nccl"), strings.Contains(lower, "rccl"), strings.Contains(lower, "cross_device_reduce"):
		return report.CommunicationKernel
	case strings.HasPrefix(name, "__amd_rocclr_copyBuffer"), strings.HasPrefix(name, "MEMORY_COPY_"):
		return report.CopyKernel
	}
	return report.ComputeKernel
}

// KindOfWork is Kind for a kernel or a copy. A fill counts as computing.
func KindOfWork(kind trace.Kind, name string) report.KernelKind {
	if kind == trace.Copy && name != trace.Fill {
		return report.CopyKernel
	}
	return Kind(name)
}
