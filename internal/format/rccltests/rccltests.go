// Package rccltests reads what rccl-tests and nccl-tests print, also amid a job's other output.
package rccltests

import (
	"bytes"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/rankprof/rankprof/internal/format"
	"github.com/rankprof/rankprof/internal/format/input"
	"github.com/rankprof/rankprof/internal/lazy"
	"github.com/rankprof/rankprof/internal/model"
)

// label is what srun -l and mpirun --tag-output put before each line.
var label = lazy.Regexp(`^\s*(\d+:|\[[\d, ]+\](<stdout>:)?)`)

// Recognises reports whether a file's start has the program's opening line, or the header of its table.
func Recognises(head []byte) bool {
	for line := range bytes.Lines(head) {
		if bytes.Contains(line, []byte("busbw")) || bytes.Contains(line, []byte("nThread")) {
			if words := wordsOf(line); isHeader(words) || len(words) > 3 && words[0] == "#" && words[1] == "nThread" && words[3] == "nGpus" {
				return true
			}
		}
	}
	return false
}

func wordsOf(line []byte) []string { return strings.Fields(string(label().ReplaceAll(line, nil))) }

func isHeader(words []string) bool {
	return len(words) > 3 && words[0] == "#" && words[1] == "size" && slices.Contains(words, "busbw")
}

type reader struct {
	file    *format.File
	test    *string
	columns []string
	ranks   map[int]bool // of the current test
	known   map[int]bool
}

// Read reads all the tests in a file.
func Read(in *input.File, _ format.Options) *format.File {
	r := &reader{file: &format.File{Tool: "rccl-tests", Layout: "output"}, ranks: map[int]bool{}, known: map[int]bool{}}
	lines := input.NewLines(in)
	line, err := lines.Next()
	for ; err == nil; line, err = lines.Next() {
		// A row's last figure may be cut.
		if words := wordsOf(line); len(words) > 1 && words[0] == "#" {
			r.readComment(words)
		} else if bytes.Contains(line, []byte(" version ")) {
			r.readVersion(words)
		} else if r.columns != nil && !lines.Unended {
			r.readRow(words)
		}
	}
	if err == io.EOF && (r.columns != nil || len(r.file.Benchmark) == 0) { //nolint:errorlint // never wrapped
		err = io.ErrUnexpectedEOF
	}
	if r.file.Stop(err); len(r.file.Processes) == 0 {
		r.file.Add(0)
	}
	return r.file
}

func (r *reader) readComment(words []string) {
	after := func(word string) string {
		if i := slices.Index(words, word); i >= 0 && i+1 < len(words) {
			return words[i+1]
		}
		return ""
	}
	switch {
	case isHeader(words):
		r.columns = words[1:]
	case after("starting:") != "":
		r.test = new(after("starting:"))
	case words[1] == "nThread":
		if clear(r.ranks); r.columns != nil {
			r.file.Problems, r.columns = append(r.file.Problems, "has a test that did not finish"), nil
		}
	case words[1] == "Avg", words[1] == "Out", words[1] == "Errors":
		r.columns, r.test = nil, nil
	case words[1] == "Rank":
		rank, err := strconv.Atoi(after("Rank"))
		if err != nil || !format.IsRank(int64(rank)) {
			return
		}
		if r.ranks[rank] = true; !r.known[rank] {
			pid, _ := format.Whole([]byte(after("Pid")))
			p := r.file.Add(pid)
			p.Rank, p.Host, r.known[rank] = rank, after("on"), true
		}
	}
}

// readVersion reads "RCCL version : 2.22.3-HEAD:7d8d67c" and its like, which RCCL prints if NCCL_DEBUG is set.
func (r *reader) readVersion(words []string) {
	i := slices.Index(words, "version")
	if i < 1 {
		return
	}
	software := strings.Replace(words[i-1], "NCCL", model.RCCLVersion, 1)
	if slices.Contains([]string{model.ROCmVersion, model.HIPVersion, model.RCCLVersion}, software) {
		r.file.SetVersion(software, strings.Join(words[i+1:], " "))
	}
}

// readRow gives a row for each of the line's two halves: out of place, then in place.
func (r *reader) readRow(words []string) {
	if len(words) < 2 {
		return
	}
	size, isRow := format.Whole([]byte(words[0]))
	if _, hasCount := format.Whole([]byte(words[1])); !isRow || !hasCount {
		return
	}
	if len(words) < len(r.columns) {
		r.file.Skip(format.Malformed, 1)
		return
	}
	common, first := model.BenchmarkRow{Test: r.test, Bytes: size}, len(r.file.Benchmark)
	if len(r.ranks) > 0 {
		common.Ranks = new(len(r.ranks))
	}
	row := &common
	for i, column := range r.columns {
		switch word := words[i]; column {
		case "type":
			common.Type = &word
		case "redop":
			common.Reduction = &word
		case "time", "cputime":
			ns, _, ok := format.Decimal([]byte(word), 3)
			if row = new(model.BenchmarkRow); ok {
				r.file.Benchmark = append(r.file.Benchmark, common)
				row = &r.file.Benchmark[len(r.file.Benchmark)-1]
				row.TimeNS = ns
			}
			common.InPlace = true
		case "algbw":
			row.AlgGBps = figure(word)
		case "busbw":
			row.BusGBps = figure(word)
		case "#wrong":
			if wrong, _, ok := format.Decimal([]byte(word), 0); ok {
				row.Wrong = &wrong
			}
		}
	}
	if len(r.file.Benchmark) == first {
		r.file.Skip(format.Malformed, 1)
	}
}

func figure(word string) *float64 {
	if value, err := strconv.ParseFloat(word, 64); err == nil && word[len(word)-1] <= '9' {
		return &value
	}
	return nil
}
