package text

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/site/install"
	"github.com/rankprof/rankprof/internal/system/toolstore"
)

// installLine takes a private repository's address from a variable, and fails if that is empty.
func installLine(r *install.Recipe) string {
	line := words.Command(r.Command...)
	if r.PrivateRepo != "" {
		line += fmt.Sprintf(` --repo "${%s:?see the comment above}"`, install.RepoVariable)
	}
	return line
}

func privateRepoComment(r *install.Recipe, variable string) string {
	return fmt.Sprintf("# When you build, have %s hold the whole address of %s, login included.",
		variable, r.PrivateRepo)
}

// Dockerfile returns the lines that follow FROM.
func Dockerfile(r *install.Recipe) string {
	lines := []string{"# Put these lines after FROM, in the last stage, where the user is root."}
	run := "RUN "
	var copies, settings []string
	for _, input := range r.Inputs {
		if !input.InPlace {
			command := words.Command("cp", "-rL", input.Path, input.Context)
			lines = append(lines, "# In the build's context, first: "+words.Printable(command))
		}
		if input.Bulky {
			run += fmt.Sprintf("--mount=type=bind,source=%s,target=%s \\\n    ", input.Context, input.Image)
		} else {
			copies = append(copies, fmt.Sprintf("COPY %s %s", input.Context, input.Image))
		}
	}
	if r.PrivateRepo != "" {
		// A secret's mount leaves nothing in the image or its history, as ARG and ENV would.
		lines = append(lines, privateRepoComment(r, install.RepoVariable),
			fmt.Sprintf("# Then add `--secret id=%[1]s,env=%[1]s` to the build's command.", install.RepoVariable))
		run += fmt.Sprintf("--mount=type=secret,id=%s,required=true \\\n    ", install.RepoVariable)
		run += fmt.Sprintf("read -r %[1]s </run/secrets/%[1]s; \\\n    ", install.RepoVariable)
	}
	for _, s := range r.Environment {
		form := `%[1]s="%[2]s${%[1]s:+:$%[1]s}"`
		if s.How == toolstore.Append {
			form = `%[1]s="${%[1]s:+$%[1]s:}%[2]s"`
		}
		settings = append(settings, fmt.Sprintf(form, s.Name, s.Path))
	}
	steps := []string{run + installLine(r), "ENV " + strings.Join(settings, " \\\n    ")}
	return strings.Join(slices.Concat(lines, copies, steps), "\n") + "\n"
}

// ApptainerDefinition returns the sections that follow the header.
func ApptainerDefinition(r *install.Recipe) string {
	lines := []string{"%files"}
	post := []string{"%post"}
	if r.PrivateRepo != "" {
		// Apptainer traces %post's commands into the build's log.
		post = append(post, "    "+privateRepoComment(r, "APPTAINERENV_"+install.RepoVariable), "    set +x")
	}
	post = append(post, "    "+installLine(r))
	for _, input := range r.Inputs {
		source := input.Path
		if input.InPlace {
			source = input.Context
		} else if strings.Contains(source, " ") {
			source = `"` + source + `"`
		}
		lines = append(lines, "    "+words.Printable(source)+" "+input.Image)
		if input.Bulky {
			post = append(post, "    "+words.Command("rm", "-r", input.Image))
		}
	}
	environment := []string{"%environment", "    . " + filepath.Join(r.Prefix, "env.sh")}
	return strings.Join(slices.Concat(lines, post, environment), "\n") + "\n"
}
