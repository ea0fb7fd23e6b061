package launch

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"strings"
)

// From PyTorch's distributed/run.py and distributed/launch.py.
var torchrun = grammar{
	getopt: true,
	flags:  "standalone m module no-python virtual-local-rank use-env h help",
	values: `nnodes nproc-per-node rdzv-backend rdzv-endpoint rdzv-id rdzv-conf max-restarts monitor-interval
		start-method event-log-handler role log-dir r redirects t tee local-ranks-filter
		duplicate-stdout-filters duplicate-stderr-filters node-rank master-addr master-port local-addr
		logs-specs numa-binding signals-to-handle shutdown-timeout`,
	refused: map[string]string{"run-path": "runs the script inside the launcher's own Python"},
}

// From DeepSpeed's launcher/runner.py.
var deepspeed = grammar{
	getopt: true,
	flags: `module no-python no-local-rank no-ssh no-ssh-check force-multi save-pid elastic-training
		bind-cores-to-rank q quiet h help`,
	values: `H hostfile i include e exclude num-nodes min-elastic-nodes max-elastic-nodes num-gpus num-accelerators
		master-port master-addr node-rank launcher launcher-args enable-each-rank-log bind-core-list ssh-port
		venv-script log-level`,
	refused: map[string]string{"autotuning": "rewrites the program's arguments for each trial"},
}

func parseTorchrun(args []string, from int) (*Line, error) {
	for _, name := range []string{"PET_MODULE", "PET_NO_PYTHON", "PET_RUN_PATH"} {
		if value := os.Getenv(name); value != "" && value != "0" {
			return nil, errors.New(name + " changes how it starts the program")
		}
	}
	line, opts, err := parseScriptLauncher("torchrun", torchrun, args, from, os.Getenv("PYTHON_EXEC"))
	if line == nil {
		return nil, err
	}
	// Each option has a PET_ variable as its default.
	setting := func(name string) string {
		value, _ := opts.get(name)
		return cmp.Or(value, os.Getenv("PET_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))))
	}
	if nodes := setting("nnodes"); nodes != "" && nodes != "1" && nodes != "1:1" {
		line.Rendezvous = digest(nodes, setting("rdzv-id"), setting("master-port"), os.Getenv("SLURM_JOB_ID"))
	}
	return line, nil
}

// parseTorchLaunch serves torchrun's predecessor, which gives a local rank argument only to Python
// scripts, in a spelling that depends on its version. So rankprof takes the place of Python.
func parseTorchLaunch(args []string, from int) (*Line, error) {
	line, err := parseTorchrun(args, from)
	if opts, _, _ := torchrun.scan(args, from); line != nil && !opts.has("no-python") {
		line.wrap = func(Supervisor) []string { return args }
		python := line.Programs[0][0]
		line.settings = func(s Supervisor) []string { return standInForPython(s, python) }
	}
	return line, err
}

func parseDeepSpeed(args []string, from int) (*Line, error) {
	line, opts, err := parseScriptLauncher("deepspeed", deepspeed, args, from, "")
	if line == nil {
		return nil, err
	}
	if backend, given := opts.get("launcher"); given && !listed("pdsh openmpi", strings.ToLower(backend)) {
		return nil, errors.New("with --launcher " + backend + " it may start Python whatever it is told")
	}
	if nodes, _ := opts.get("num-nodes"); opts.has("no-ssh") {
		port, _ := opts.get("master-port")
		line.Rendezvous = digest(nodes, port, os.Getenv("SLURM_JOB_ID"))
	}
	return line, nil
}

// parseScriptLauncher reads a launcher that starts `python -u SCRIPT`. The wrapped line tells it
// to start a plain command, and spells out the Python command that it would have built.
func parseScriptLauncher(name string, g grammar, args []string, from int, python string) (*Line, options, error) {
	opts, start, err := g.scan(args, from)
	if err != nil || start == len(args) {
		return nil, nil, err
	}
	head := slices.Clone(args[:start])
	program := args[start:]
	if !opts.has("no-python") {
		if python == "" {
			if python, err = interpreter(args); err != nil {
				return nil, nil, err
			}
		}
		command := []string{python, "-u"}
		if opts.has("m", "module") {
			command = append(command, "-m")
			head = append(head[:from], slices.DeleteFunc(slices.Clone(head[from:]), isModuleFlag)...)
		}
		// Old releases know only the spelling with an underscore; new ones know both.
		head = slices.Insert(head, from, "--no_python")
		program = append(command, program...)
	}
	return &Line{
		Launcher: name, Kind: Agent, Programs: [][]string{program},
		wrap: func(s Supervisor) []string { return slices.Concat(head, s.Command, program) },
	}, opts, nil
}

func isModuleFlag(arg string) bool {
	return arg == "-m" || len(arg) >= len("--mod") && strings.HasPrefix("--module", arg)
}
