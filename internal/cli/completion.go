package cli

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rankprof/rankprof/internal/system/counters"
	"github.com/rankprof/rankprof/internal/system/rocm"
)

// addCompletions lets the shells complete the values of flags. They are taken from each flag's help,
// so a new flag or format needs nothing here: "`FORMAT`: text or json" names choices, and `FILE` or `DIR` a path.
func addCompletions(root *cobra.Command) {
	for _, command := range root.Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			if flag.NoOptDefVal == "" {
				_ = command.RegisterFlagCompletionFunc(flag.Name, completerOf(flag)) // fails only for a flag that has one
			}
		})
		// Cobra completes only the first argument from ValidArgs.
		if tools := command.ValidArgs; tools != nil {
			command.ValidArgs = nil
			command.ValidArgsFunction = cobra.FixedCompletions(tools, cobra.ShellCompDirectiveNoFileComp)
		}
	}
}

func completerOf(flag *pflag.Flag) cobra.CompletionFunc {
	placeholder, usage := pflag.UnquoteUsage(flag)
	isList := placeholder == "LIST" || strings.HasSuffix(flag.Value.Type(), "Slice")
	choices := map[string][]string{
		"gpu": rocm.InstinctProcessors(), "counters": counters.Sets, "panel": append(panelKeys(), "all"),
		"build": {"horovod"},
	}[flag.Name]
	if slices.Contains([]string{"FORMAT", "TABLE", "TOOL"}, placeholder) {
		choices = choicesIn(usage)
	}
	return func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		switch {
		case strings.HasSuffix(placeholder, "DIR"), placeholder == "FOLDER":
			return nil, cobra.ShellCompDirectiveFilterDirs
		case placeholder == "FILE", placeholder == "EXE":
			return nil, cobra.ShellCompDirectiveDefault
		}
		var done string
		if isList {
			done = typed[:strings.LastIndexByte(typed, ',')+1]
		}
		var offers []string
		for _, choice := range choices {
			if strings.HasPrefix(done+choice, typed) {
				offers = append(offers, done+choice)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

// choicesIn reads "FORMAT: text, json, or html for a page (default text)", in which a choice is its item's first word.
func choicesIn(usage string) (choices []string) {
	_, list, _ := strings.Cut(regexp.MustCompile(` \([^)]*\)`).ReplaceAllString(usage, ""), ": ")
	for _, item := range regexp.MustCompile(`,? or |, `).Split(list, -1) {
		choice, _, _ := strings.Cut(item, " ")
		choices = append(choices, choice)
	}
	return choices
}
