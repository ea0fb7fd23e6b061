package report

import (
	"cmp"

	"github.com/rankprof/rankprof/internal/base/words"
)

// Title is what people call the run by.
func (run RunSummary) Title() string {
	return words.Printable(cmp.Or(words.Command(run.Command...), run.Path))
}

// NoFindings is what to say in their place. Other tools' files do not tell that all went well.
func (rep *Report) NoFindings() string {
	if rep.Run.Foreign {
		return "No findings."
	} else if rep.Replay != nil {
		return "No findings: no rank failed, and nothing is worth changing."
	}
	return "No findings: no rank failed, and none holds up the others."
}
