package html

import (
	"fmt"
	"path/filepath"

	"github.com/rankprof/rankprof/internal/base/scalar"
	"github.com/rankprof/rankprof/internal/report"
)

func functionTable(rep *report.Report) *table {
	type function = report.FunctionSpread
	sampledNS := scalar.OrZero(rep.SampledNS)
	several := len(rep.Ranks) > 1
	caption := "From samples, summed over ranks. A Python function's own time includes the native code that it calls."
	return tableOf(caption, rep.Functions, []column[function]{
		{"function", asName, func(f function) any { return f.Name }},
		{"own", asTime, func(f function) any { return f.OwnNS }},
		{"share", asShare, func(f function) any { return shareOf(&f.OwnNS, sampledNS) }},
		{"with callees", asTime, func(f function) any { return f.TotalNS }},
		{"most a rank", asTime, func(f function) any { return onlyIf(several && f.OwnNS > 0, f.MaxNS) }},
		{"most on", asRank, func(f function) any { return onlyIf(several && f.OwnNS > 0, f.MaxRank) }},
		{"where", asName, placeOf},
	})
}

func placeOf(f report.FunctionSpread) any {
	path := scalar.OrZero(f.Library)
	line := ""
	if f.File != nil {
		path = *f.File
	}
	if f.File != nil && f.Line != nil {
		line = fmt.Sprint(":", *f.Line)
	}
	return onlyIf(path != "", []string{filepath.Base(path) + line, path + line})
}

func deviceTable(devices []report.DeviceReport) *table {
	type device = report.DeviceReport
	return tableOf("As their driver saw them, with other jobs' use.", devices, []column[device]{
		{"host", asName, func(d device) any { return d.Host }},
		{"card", asText, func(d device) any { return d.Card }},
		{"address", asText, func(d device) any { return d.Address }},
		{"busy", asShare, func(d device) any { return onlyIf(d.BusyPercent != nil, scalar.OrZero(d.BusyPercent)/100) }},
		{"peak memory", asBytes, func(d device) any { return d.PeakBytes }},
		{"of", asBytes, func(d device) any { return d.TotalBytes }},
		{"mean power, W", asNumber, func(d device) any { return d.Watts }},
		{"peak °C", asNumber, func(d device) any { return d.PeakCelsius }},
	})
}
