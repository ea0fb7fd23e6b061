package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rankprof/rankprof/internal/present/text"
)

// blockPanels lets a panel be named by its hardware block, as `run --counters` names those.
var blockPanels = map[string]string{
	"cpc": "cp", "cpf": "cp", "sq": "wavefront mix pipeline", "sqc": "l1i sl1d", "td": "ta", "tcp": "vl1d", "tcc": "l2",
	"compute": "wavefront mix pipeline", "memory": "lds l1i sl1d ta vl1d l2", "fabric": "l2",
}

// panelList is the value of --panel: the keys of text.Panels.
type panelList struct{ keys *[]string }

func (p panelList) String() string { return strings.Join(*p.keys, ",") }

func (panelList) Type() string { return "list" }

// Set keeps a name that it does not know, for checkPanels to refuse.
func (p panelList) Set(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		keys := strings.Fields(blockPanels[strings.ToLower(name)])
		for _, panel := range text.Panels() {
			if strings.EqualFold(name, panel.Key) || strings.EqualFold(name, panel.Name) || strings.EqualFold(name, "all") {
				keys = append(keys, panel.Key)
			}
		}
		if len(keys) == 0 {
			keys = []string{name}
		}
		*p.keys = append(*p.keys, keys...)
	}
	return nil
}

func panelKeys() (keys []string) {
	for _, panel := range text.Panels() {
		keys = append(keys, panel.Key)
	}
	return keys
}

func addPanelFlag(command *cobra.Command, panels *[]string) {
	command.Flags().Var(panelList{panels}, "panel",
		"in text, show the panels of metrics in `LIST`, such as sol,l2,roofline, or all")
}

func checkPanels(command *cobra.Command, panels []string) error {
	for _, name := range panels {
		if !slices.Contains(panelKeys(), name) {
			return usageError(command, "--panel %q is none of all, %s", name, strings.Join(panelKeys(), ", "))
		}
	}
	return nil
}
