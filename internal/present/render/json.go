// Package render writes finished results. It computes nothing.
package render

import (
	"encoding/json"
	"io"
)

// JSON writes any result, indented.
func JSON(out io.Writer, result any) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}
