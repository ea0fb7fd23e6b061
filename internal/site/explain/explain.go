// Package explain reads the output of a job or a build, and names the root cause of its failure.
package explain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rankprof/rankprof/internal/base/input"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
)

// Result is what explain found. Its JSON keys are a contract with users' scripts.
type Result struct {
	Format int   `json:"format"`
	Lines  int64 `json:"lines"`
	// Line is the number of the root cause's first line; nil if nothing failed.
	Line     *int64            `json:"line"`
	Findings []finding.Finding `json:"findings"`
}

// UnknownFailure is the id of a failure that no rule knows.
const UnknownFailure finding.ID = "unknown-failure"

// Read explains a log, in constant memory.
func Read(log *input.File) (*Result, error) {
	s := newScanner()
	lines, err := eachLine(log, s.scan)
	if limit, isRefused := errors.AsType[input.LimitError](err); isRefused && lines == 0 {
		return nil, fmt.Errorf("it %w", limit)
	}
	if err != nil && lines == 0 {
		return nil, err
	}
	result := &Result{Format: 1, Lines: lines}
	explained := s.conclude()
	for _, e := range explained {
		result.Findings = append(result.Findings, e.Finding)
		if e.Severity == finding.Error && result.Line == nil {
			result.Line = &e.line
		}
	}
	if err != nil && result.Line == nil {
		return nil, fmt.Errorf("it shows no failure up to line %d, and cannot be read further (%w); "+
			"copy it again, or unpack it into a pipe", lines, err)
	}
	if err != nil {
		result.Findings = append(result.Findings, finding.Finding{
			ID: finding.DamagedInput, Severity: finding.Warning,
			Summary: fmt.Sprintf("the log cannot be read beyond line %d: %v", lines, err), Fix: "Copy it again.",
		})
	}
	result.Findings = finding.Sorted(result.Findings)
	return result, nil
}

type explanation struct {
	finding.Finding
	line int64
}

// conclude makes the first root cause the one error. Symptoms are left out once there is one.
func (s *scanner) conclude() []explanation {
	hits := slices.DeleteFunc(slices.Clone(s.hits), func(h *hit) bool { return h == nil })
	slices.SortStableFunc(hits, func(a, b *hit) int { return cmp.Compare(a.first.number, b.first.number) })
	var all, symptoms []explanation
	hasRoot := false
	for _, h := range hits {
		if better := slices.IndexFunc(hits, func(other *hit) bool {
			return other != h && other.rule.id == h.rule.yieldsTo
		}); better >= 0 {
			if len(hits[better].ranks) == 0 {
				hits[better].ranks = h.ranks
			}
			continue
		}
		e, applies := s.explain(h)
		switch {
		case !applies:
		case h.rule.weight == symptom:
			symptoms = append(symptoms, e)
		case h.rule.weight == mayBeHarmless && s.outcome.succeededAt > e.line:
			e.Severity = finding.Warning
			e.Summary = "the job went on, but " + e.Summary
			all = append(all, e)
		case hasRoot:
			e.Severity = finding.Warning
			e.Summary = "later, and perhaps as a result: " + e.Summary
			all = append(all, e)
		default:
			all = append(all, e)
			hasRoot = true
		}
	}
	first := s.outcome.first
	switch {
	case hasRoot:
		return all
	case len(symptoms) > 0 && (first.number == 0 || symptoms[0].line <= first.number):
		return append(all, symptoms[0])
	case first.number > 0:
		return append(all, s.unknown())
	default:
		return all
	}
}

// locate adds where a message stands, and who printed it. If its lines name no rank, srun's list of failed tasks does.
func (s *scanner) locate(f finding.Finding, at place, ranks rankSet) explanation {
	where := fmt.Sprintf("line %d", at.number)
	f.Ranks = ranks.list()
	if len(f.Ranks) == 0 {
		f.Ranks = s.outcome.failedTasks.list()
	}
	if len(f.Ranks) > 0 {
		where += ", " + words.Ranks(f.Ranks)
	}
	f.Summary = fmt.Sprintf("%s (%s)", f.Summary, where)
	f.Evidence = slices.Insert(f.Evidence, 0, at.String())
	return explanation{f, at.number}
}

func (s *scanner) unknown() explanation {
	return s.locate(finding.Finding{
		ID: UnknownFailure, Severity: finding.Error,
		Summary: "the cause is unknown to rankprof; the first error is: " + s.outcome.first.text(),
		Fix: "Read the lines around that one. `rankprof doctor PROGRAM`, run with the job's modules, " +
			"checks its libraries and settings.",
	}, s.outcome.first, s.outcome.ranks)
}

// rank orders the causes that the log leaves open.
func (r *rule) rank(v values) []cause {
	var hinted, others []cause
	for _, c := range r.causes {
		switch {
		case c.given != "" && v.hasAll(c.given):
			return []cause{c}
		case c.given != "":
		case c.hinted != "" && v.hasAll(c.hinted):
			hinted = append(hinted, c)
		case !c.onlyIfHinted:
			others = append(others, c)
		}
	}
	return append(hinted, others...)
}

func (s *scanner) explain(h *hit) (explanation, bool) {
	v := maps.Clone(s.clues)
	maps.Copy(v, h.first.withoutSecrets(h.values))
	v.derive(h.first.text(), s.installs)
	causes := h.rule.rank(v)
	if len(causes) == 0 {
		return explanation{}, false
	}
	// Text from the log goes into commands, where it must stay one word.
	quoted := maps.Clone(v)
	if v["file"] != "" {
		quoted["file"] = strings.TrimPrefix(words.Command("x", v["file"]), "x ")
	}
	first := causes[0]
	f := finding.Finding{ID: cmp.Or(first.id, h.rule.id), Severity: finding.Error, Fix: quoted.fill(first.fix)}
	f.Summary = v.fill(h.rule.what + ": " + first.text)
	if len(causes) > 1 {
		f.Summary = v.fill(h.rule.what + ": most likely " + first.text)
		for i, c := range causes {
			text := fmt.Sprintf("cause %d: %s. Check: %s.", i+1, v.fill(c.text), quoted.fill(c.check))
			if i > 0 {
				text += " Fix: " + quoted.fill(c.fix)
			}
			f.Evidence = append(f.Evidence, text)
		}
	}
	for _, other := range h.others {
		f.Evidence = append(f.Evidence, "also "+other.String())
	}
	if h.count > 1 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("%d lines say so", h.count))
	}
	return s.locate(f, h.first, h.ranks), true
}
