package cli

import (
	"io"

	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/present/html"
)

func writePage(path string, run *model.Run, report *model.Report, choice model.Choice) error {
	return writeOutput(path, func(out io.Writer) error {
		return html.Write(out, report, views.Build(run, report), choice)
	})
}
