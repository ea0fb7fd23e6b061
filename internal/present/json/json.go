// Package json writes any result as indented JSON.
package json

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"reflect"
	"strings"
)

// Write writes a result, or what it points to.
//
// The library builds its whole output in memory, twice, which for 100,000 ranks is more than the report itself. So
// the result is encoded with its long lists empty, and their entries are written into the gaps one at a time.
// A gap is found by its key at the start of a line, which no string can imitate, since strings escape line feeds.
func Write(out io.Writer, result any) error {
	const longList = 100
	type list struct {
		key     string
		entries reflect.Value
	}
	var lists []list
	if whole := reflect.Indirect(reflect.ValueOf(result)); whole.Kind() == reflect.Struct {
		outline := reflect.New(whole.Type()).Elem()
		outline.Set(whole)
		for f, entries := range whole.Fields() {
			key := f.Tag.Get("json")
			if key != "" && !strings.ContainsAny(key, ",-") && f.Type.Kind() == reflect.Slice && entries.Len() > longList {
				lists = append(lists, list{key, entries})
				outline.FieldByIndex(f.Index).Set(entries.Slice(0, 0))
			}
		}
		result = outline.Interface()
	}
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(result); err != nil {
		return err
	}
	rest := bytes.Clone(buffer.Bytes())
	writer := bufio.NewWriterSize(out, 64<<10) // which keeps its first error
	encoder.SetIndent("    ", "  ")
	for _, l := range lists {
		opening := fmt.Appendf(nil, "\n  %q: [", l.key)
		var before []byte
		before, rest, _ = bytes.Cut(rest, opening)
		separator := string(before) + string(opening)
		for i := range l.entries.Len() {
			buffer.Reset()
			if err := encoder.Encode(l.entries.Index(i).Addr().Interface()); err != nil {
				return err
			}
			_, _ = fmt.Fprintf(writer, "%s\n    %s", separator, bytes.TrimSpace(buffer.Bytes()))
			separator = ","
		}
		_, _ = writer.WriteString("\n  ")
	}
	_, _ = writer.Write(rest)
	return writer.Flush()
}
