package doctor

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/rankprof/rankprof/internal/base/regular"
)

const (
	nodeFileEnding = ".doctor.json"
	// A check of a whole software stack lists some 100,000 libraries, at 300 bytes each.
	maxNodeFile = 256 << 20
)

// A nodeFile is one node's result. Stored ones must stay readable.
type nodeFile struct {
	Node string `json:"node"`
	// SavedNS is 0 in the first release's files.
	SavedNS int64 `json:"saved_unix_ns"`
	*Result
}

// SaveNode writes a node's result into a folder. Of several tasks on one node, the last wins.
func SaveNode(dir, node string, result *Result) (path string, err error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return "", err
	}
	text, _ := json.Marshal(nodeFile{node, time.Now().UnixNano(), result}) // of plain structs
	path = filepath.Join(dir, url.PathEscape(node)+nodeFileEnding)
	return path, regular.WriteFile(path, text, 0o666)
}

// readNode takes the earlier of the result's own time and its file's. A copy makes the file's too late,
// and a node's clock that runs ahead does so to the result's.
func readNode(path string) (node nodeFile, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return node, err
	}
	text, err := regular.ReadFile(path, maxNodeFile)
	if err != nil {
		return node, err
	}
	if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\uFEFF")), &node); err != nil {
		return node, err
	}
	if node.Result == nil || node.Node == "" || node.Format != 1 {
		return node, errors.New("it is not a node's result of format 1")
	}
	if written := info.ModTime().UnixNano(); node.SavedNS <= 0 || written < node.SavedNS {
		node.SavedNS = written
	}
	return node, nil
}
