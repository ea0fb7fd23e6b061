package ingest

import (
	"slices"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/model"
)

// hideSecrets is for run folders of the first release, which kept command lines as they were.
func hideSecrets(run *model.Run) {
	run.Command = redact.Command(run.Command)
	hideStartError(run.Exit)
	var raw, clean []string // most ranks have the line of the one before
	for _, rank := range run.Ranks {
		if !slices.Equal(rank.Command, raw) {
			raw = rank.Command
			clean = redact.Command(raw)
		}
		rank.Command = clean
		hideStartError(rank.Exit)
		for i := range rank.Profiling {
			rank.Profiling[i].Problem = redact.Text(rank.Profiling[i].Problem)
		}
	}
	for i := range run.Others {
		run.Others[i].Command = redact.Command(run.Others[i].Command)
	}
	for i := range run.Unwrapped {
		run.Unwrapped[i].Command = redact.Command(run.Unwrapped[i].Command)
		run.Unwrapped[i].Reason = redact.Text(run.Unwrapped[i].Reason)
	}
	for _, pass := range run.Passes {
		if pass.Outcome != nil {
			hideStartError(&pass.Outcome.Exit)
			pass.Outcome.Problem = redact.Text(pass.Outcome.Problem)
		}
	}
}

// hideStartError is for a line that began with an assignment, which was then taken for the program's name.
func hideStartError(exit *model.Exit) {
	if exit != nil && exit.StartError != "" {
		exit.StartError = redact.Text(exit.StartError)
	}
}
