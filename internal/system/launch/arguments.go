package launch

import (
	"encoding/json"
	"os"
	"slices"

	"github.com/rankprof/rankprof/internal/base/lazy"
)

// asPythonVariable holds a standIn, for a rankprof that a launcher starts in place of Python.
const asPythonVariable = "RANKPROF_AS_PYTHON"

type standIn struct {
	Arguments  []string // rankprof's, up to and with the real Python
	PythonExec string   // the user's own setting
}

func standInForPython(s Supervisor, python string) []string {
	text, _ := json.Marshal(standIn{append(slices.Clone(s.Command[1:]), python), os.Getenv("PYTHON_EXEC")})
	return []string{"PYTHON_EXEC=" + s.Command[0], asPythonVariable + "=" + string(text)}
}

var localRankArgument = lazy.Regexp(`^--local[-_]rank=[0-9]+$`)

// OwnArguments undoes what a launcher did to rankprof's arguments, having taken rankprof for a script or for Python.
func OwnArguments(args []string) []string {
	if len(args) == 0 {
		return args
	}
	var role standIn
	if args[0] == "-u" && json.Unmarshal([]byte(os.Getenv(asPythonVariable)), &role) == nil {
		_ = os.Unsetenv(asPythonVariable)
		_ = os.Unsetenv("PYTHON_EXEC")
		if role.PythonExec != "" {
			_ = os.Setenv("PYTHON_EXEC", role.PythonExec)
		}
		return append(role.Arguments, args...)
	}
	// deepspeed makes this its program's first argument. It belongs to the script.
	dashes := slices.Index(args, "--")
	if !localRankArgument().MatchString(args[0]) || dashes < 0 || dashes+1 == len(args) {
		return args
	}
	script, _ := pythonTarget(args[dashes+1:])
	return slices.Insert(slices.Clone(args[1:]), dashes+script+1, args[0])
}
