package render

import "github.com/rankprof/rankprof/internal/model"

var counterTables []csvTable

func counterLines(_ *model.Report, _ Style) []string { return nil }
