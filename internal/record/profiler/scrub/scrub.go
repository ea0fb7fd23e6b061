// Package scrub takes the environment and the command line's secrets out of the files that a profiler has written.
//
// These hold them, by the tools' sources:
//   - rocpd databases: the whole environment and the command, in the table of processes.
//   - JSON: the command in rocprofv3's results, and both in its config file and in rocprof-sys's metadata.
//   - Perfetto traces: the command, in each descriptor of a process.
//   - Logs: whatever a tool prints. rocprof-compute prints the environment when it is verbose.
//
// Package redact decides what stays. Each change is atomic or keeps the file's length, so a kill never damages one.
package scrub

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/record/profiler/spool"
)

// Job is what the profiled program was started with.
type Job struct{ Args, Env []string }

// Folder cleans every file below a folder, and names those that it could not.
func (j Job) Folder(folder string) error {
	var failures []error
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			failures = append(failures, j.File(path))
		}
		return nil
	})
	return errors.Join(failures...)
}

// File cleans one file. If it cannot, it leaves the file as it is, and to its owner alone.
func (j Job) File(path string) error {
	var err error
	switch filepath.Ext(path) {
	case ".db":
		err = j.cleanDatabase(path)
	case ".json":
		err = j.cleanJSON(path)
	case ".proto", ".pftrace":
		err = cleanPerfetto(path)
	case ".log", ".txt":
		err = j.cleanLog(path)
	}
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, ending := range []string{"", "-wal", "-journal"} {
		_ = os.Chmod(path+ending, 0o600)
	}
	return fmt.Errorf("%s may hold secrets, so only you may read it: %w", filepath.Base(path), err)
}

// line cleans a command whose arguments have been joined by spaces. Only for the job's own are the bounds known.
// In any other a secret may have spaces, so all that follows its first word goes too.
func (j Job) line(text string) string {
	if own := strings.Join(j.Args[min(1, len(j.Args)):], " "); own != "" && strings.Contains(text, own) {
		text = strings.ReplaceAll(text, own, strings.Join(redact.Command(j.Args)[1:], " "))
	}
	words := strings.Split(text, " ")
	clean := redact.Command(words)
	for i, word := range clean {
		if strings.HasSuffix(word, redact.Mark) && !strings.Contains(words[i], redact.Mark) {
			clean = clean[:i+1]
			break
		}
	}
	return redact.Text(strings.Join(clean, " "))
}

func (j Job) cleanLog(path string) error {
	// A log's variables and commands stand near its start. rocprof also keeps gigabytes of raw records in .txt files.
	head, err := readHead(path, 1<<20)
	if err != nil {
		return err
	}
	var pairs []string
	for _, setting := range j.Env {
		name, value, _ := strings.Cut(setting, "=")
		if value != "" && !redact.KeepsSetting(name, value) {
			// As a shell prints a variable, and as Python does.
			pairs = append(pairs, setting, name+"="+redact.Mark, name+"': '"+value+"'", name+"': '"+redact.Mark+"'")
		}
	}
	var clean strings.Builder
	for line := range strings.Lines(strings.NewReplacer(pairs...).Replace(string(head))) {
		text, hasEnd := strings.CutSuffix(line, "\n")
		clean.WriteString(j.line(text))
		if hasEnd {
			clean.WriteByte('\n')
		}
	}
	return replaceHead(path, head, []byte(clean.String()))
}

func readHead(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}

// replaceHead writes the file anew beside itself, with another start.
func replaceHead(path string, old, clean []byte) error {
	if string(old) == string(clean) {
		return nil
	}
	_, err := spool.Copy(path, path, func(source *os.File) io.Reader {
		return io.MultiReader(bytes.NewReader(clean), io.NewSectionReader(source, int64(len(old)), math.MaxInt64))
	})
	return err
}
