package scrub

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/rankprof/rankprof/internal/base/redact"
)

// cleanJSON rewrites the members that hold an environment or a command, and leaves every other byte alone. It does
// not parse the file, which may be huge, cut off or not quite JSON. The tools write these members before their records.
func (j Job) cleanJSON(path string) error {
	head, err := readHead(path, 16<<20)
	if err != nil {
		return err
	}
	clean := replaceMembers(head, "environment", cleanEnvironment)
	for _, key := range []string{"command", "command_line"} {
		clean = replaceMembers(clean, key, j.cleanCommand)
	}
	return replaceHead(path, head, clean)
}

func replaceMembers(text []byte, key string, clean func(value []byte) []byte) []byte {
	var done []byte
	// Within a string, the closing quote would have a backslash before it.
	quoted := []byte(`"` + key + `"`)
	for {
		before, after, found := bytes.Cut(text, quoted)
		if !found {
			return append(done, text...)
		}
		done = append(append(done, before...), quoted...)
		text = after
		rest, isKey := bytes.CutPrefix(bytes.TrimLeft(after, " \t\r\n"), []byte(":"))
		if !isKey {
			continue
		}
		var value json.RawMessage
		decoder := json.NewDecoder(bytes.NewReader(rest))
		err := decoder.Decode(&value)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return append(done, ':') // the file was cut off within the value
		}
		if err != nil {
			continue
		}
		end := len(after) - len(rest) + int(decoder.InputOffset())
		done = append(append(done, after[:end-len(value)]...), clean(value)...)
		text = after[end:]
	}
}

// cleanEnvironment keeps the form in which a tool lists variables. Of a form that it does not know, it keeps nothing.
func cleanEnvironment(value []byte) []byte {
	var byName map[string]string
	var settings []string
	type pair struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	}
	var pairs []pair
	switch {
	case json.Unmarshal(value, &byName) == nil:
		maps.DeleteFunc(byName, func(name, value string) bool { return !redact.KeepsSetting(name, value) })
		return encoded(byName)
	case json.Unmarshal(value, &settings) == nil:
		return encoded(redact.Settings(settings))
	case json.Unmarshal(value, &pairs) == nil:
		return encoded(slices.DeleteFunc(pairs, func(p pair) bool { return !redact.KeepsSetting(p.Key, p.Value) }))
	}
	return []byte("{}")
}

func (j Job) cleanCommand(value []byte) []byte {
	var args []string
	var line string
	if json.Unmarshal(value, &args) == nil {
		if clean := redact.Command(args); !slices.Equal(args, clean) {
			return encoded(clean)
		}
	} else if json.Unmarshal(value, &line) == nil {
		if clean := j.line(line); clean != line {
			return encoded(clean)
		}
	}
	return value
}

func encoded(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
