package cli

import (
	"io"

	"github.com/rankprof/rankprof/internal/analysis/views"
	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/present/html"
	"github.com/rankprof/rankprof/internal/report"
)

func writePage(path string, run *model.Run, rep *report.Report, choice model.Filter) error {
	return writeOutput(path, func(out io.Writer) error {
		return html.Write(out, rep, views.Build(run, rep), choice)
	})
}
