package toolstore

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/rankprof/rankprof/internal/base/words"
)

const notice = "Written by `rankprof install`, which will overwrite it."

// shellSettings is what a user's shell needs. The rest is set by each command for itself, and so reaches no other
// program.
func shellSettings(prefix, bin string, installs ...Install) []Setting {
	settings := []Setting{{Name: "PATH", How: Prepend, Path: bin}, {Name: PathVariable, How: Prepend, Path: prefix}}
	for _, install := range installs {
		for _, s := range install.Environment {
			if s.InShell {
				settings = append(settings, s)
			}
		}
	}
	return settings
}

// syntax is how a setting is written in each language.
type syntax struct{ shell, tcl, lua string }

func (h How) syntax() syntax {
	const unlessListed = `case ":${%[1]s-}:" in *:%[2]s:*) ;; *) `
	switch h {
	case Prepend:
		return syntax{unlessListed + `export %[1]s=%[2]s"${%[1]s:+:$%[1]s}" ;; esac`, "prepend-path", "prepend_path"}
	case Append:
		return syntax{unlessListed + `export %[1]s="${%[1]s:+$%[1]s:}"%[2]s ;; esac`, "append-path", "append_path"}
	case Default:
		return syntax{`[ -n "${%[1]s-}" ] || export %[1]s=%[2]s`, "setenv", "setenv"}
	default:
		return syntax{"export %[1]s=%[2]s", "setenv", "setenv"}
	}
}

// shellLines does what Environ does. It leaves no empty entry in a list, which would stand for the working folder.
func shellLines(settings []Setting) string {
	var script strings.Builder
	for _, s := range settings {
		fmt.Fprintf(&script, s.How.syntax().shell+"\n", s.Name, words.Command(s.Path))
	}
	return script.String()
}

// Launcher is a script that becomes a command, with its own arguments added.
func Launcher(settings []Setting, command ...string) string {
	return fmt.Sprintf("#!/bin/sh\n# %s\n%sexec %s \"$@\"\n", notice, shellLines(settings), words.Command(command...))
}

func envScript(prefix string, installs []Install) string {
	return fmt.Sprintf("# %s\n%s", notice,
		shellLines(shellSettings(prefix, filepath.Join(prefix, "bin"), latest(installs)...)))
}

func (i Install) description() string {
	return words.Printable(fmt.Sprintf("%s for ROCm %s", strings.TrimSpace(i.Product+" "+i.Version), i.ROCm))
}

// tclModule is for Environment Modules.
func tclModule(install Install, settings []Setting) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`).Replace
	text := fmt.Sprintf("#%%Module1.0\n# %s\nmodule-whatis \"%s\"\nconflict %s\n", notice, escape(install.description()),
		install.Product)
	for _, s := range settings {
		text += fmt.Sprintf("%s %s \"%s\"\n", s.How.syntax().tcl, s.Name, escape(s.Path))
	}
	return text
}

// luaModule is for Lmod, which prefers it to the other.
func luaModule(install Install, settings []Setting) string {
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	text := fmt.Sprintf("-- %s\nwhatis(\"%s\")\n", notice, escape(install.description()))
	for _, s := range settings {
		text += fmt.Sprintf("%s(\"%s\", \"%s\")\n", s.How.syntax().lua, s.Name, escape(s.Path))
	}
	return text
}
