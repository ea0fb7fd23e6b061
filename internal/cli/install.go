package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/finding"
	"github.com/rankprof/rankprof/internal/present/json"
	"github.com/rankprof/rankprof/internal/present/text"
	"github.com/rankprof/rankprof/internal/site/install"
)

type installOptions struct {
	install.Options
	format                              string
	list, remove, dockerfile, apptainer bool
}

func installCommand() *cobra.Command {
	options := installOptions{Options: install.Options{Getenv: os.Getenv}}
	command := &cobra.Command{
		Use:   "install rocprofv3|systems|compute ...",
		Short: "Install the right profiler for this ROCm, without root",
		Long: "Choose the build of AMD's profilers that fits this system and ROCm, fetch and verify it, " +
			"check that it loads, and set it up.\n" +
			"omnitrace and omniperf are other names for systems and compute. Exits 1 if it fails, and then changes nothing.",
		Example: "  rankprof install systems\n  rankprof install rocprofv3 compute --python venv/bin/python --dry-run\n" +
			"  rankprof install systems --dockerfile >>Dockerfile\n  rankprof install --remove systems",
		ValidArgs: []string{"rocprofv3", "systems", "compute"},
		RunE:      options.run,
	}
	flags := command.Flags()
	flags.StringVar(&options.format, "format", "text", "`FORMAT`: text or json")
	flags.StringVar(&options.ROCm, "rocm", "", "install for this ROCm, a `VERSION|DIR` (default: from the environment)")
	flags.StringVar(&options.OS, "os", "",
		"install for this system, an `ID:VERSION` such as rocky:9.4 (default: this one)")
	flags.StringVar(&options.Python, "python", "",
		"go by the ROCm that the torch of `EXE` loads, and use it for rocprof-compute")
	flags.StringVar(&options.GPU, "gpu", "", "from ROCm 7.9 on, take the tarball for this `GPU`, such as gfx942")
	flags.StringVar(&options.Prefix, "prefix", "", "install in `DIR` (default ~/.local/share/rankprof)")
	flags.StringVar(&options.Repo, "repo", "", "fetch from a mirror, a `URL|DIR`, and from nowhere else")
	flags.StringVar(&options.Key, "key", "", "trust the signing key in `FILE`, in place of AMD's")
	flags.StringArrayVar(&options.From, "from", nil, "install this `FILE`, and fetch nothing; may be repeated")
	flags.StringSliceVar(&options.SHA256, "sha256", nil,
		"the checksum `SUM` of a file whose source publishes none; may be repeated")
	flags.BoolVar(&options.AllowUnverified, "allow-unverified", false,
		"run files that no signature or checksum vouches for")
	flags.StringVar(&options.Wheels, "wheels", "", "take Python packages only from `DIR`")
	flags.StringVar(&options.Lock, "lock", "", "repeat the install in `FILE`, or write it if there is none")
	flags.BoolVar(&options.DryRun, "dry-run", false, "show the choice, its reason and the sizes, and change nothing")
	flags.BoolVar(&options.Force, "force", false, "install even if the site or the prefix has a working one")
	flags.BoolVar(&options.Adopt, "adopt", false, "if the site has a working one, put its commands in the prefix")
	flags.BoolVar(&options.NoCache, "no-cache", false, "keep no downloads")
	flags.BoolVar(&options.list, "list", false, "list what is installed")
	flags.BoolVar(&options.remove, "remove", false, "remove the tools: for every ROCm, or for --rocm")
	flags.BoolVar(&options.dockerfile, "dockerfile", false, "print the lines that do this install in a Dockerfile")
	flags.BoolVar(&options.apptainer, "apptainer", false, "print the sections that do it in an Apptainer definition")
	command.MarkFlagsMutuallyExclusive("list", "remove", "dockerfile", "apptainer")
	return command
}

func (o *installOptions) run(command *cobra.Command, tools []string) error {
	if err := checkChoice(command, "format", o.format, "text", "json"); err != nil {
		return err
	}
	o.Tools = tools
	if o.dockerfile || o.apptainer {
		return o.printRecipe()
	}
	progress := &installProgress{live: isTerminal(os.Stderr) && os.Getenv("TERM") != "dumb"}
	o.Progress = progress
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	var result *install.Result
	var err error
	write := text.Install
	switch {
	case o.list:
		result, err = install.List(o.Options)
		write = text.Installs
	case o.remove:
		result, err = install.Remove(ctx, o.Options)
		write = text.Removals
	default:
		result, err = install.Run(ctx, o.Options)
	}
	progress.clear()
	if err != nil {
		return err
	}
	if err := o.print(result, write); err != nil {
		return err
	}
	return statusOf(result.Findings)
}

func (o *installOptions) print(result *install.Result, write func(io.Writer, *install.Result) error) (err error) {
	if o.format == "json" {
		return json.Write(os.Stdout, result)
	}
	if !finding.HasError(result.Findings) || o.list {
		err = write(os.Stdout, result)
	}
	if len(result.Findings) > 0 && !finding.HasError(result.Findings) {
		fmt.Fprintln(os.Stderr)
	}
	return errors.Join(err, text.Findings(os.Stderr, result.Findings, wantsColour(os.Stderr)))
}

func (o *installOptions) printRecipe() error {
	recipe, err := install.RecipeFor(o.Options)
	if err != nil {
		return err
	}
	script := text.Dockerfile(recipe)
	if o.apptainer {
		script = text.ApptainerDefinition(recipe)
	}
	if o.format == "json" {
		return json.Write(os.Stdout, struct {
			Format   int               `json:"format"`
			Recipe   string            `json:"recipe"`
			Findings []finding.Finding `json:"findings"`
		}{1, script, finding.Sorted(nil)})
	}
	_, err = fmt.Print(script)
	return err
}
