package analysis

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/model"
	"github.com/rankprof/rankprof/internal/read/ingest"
)

// FuzzReport follows whatever a reader accepts to the end.
func FuzzReport(f *testing.F) {
	seeds, _ := filepath.Glob("../read/format/anyfile/testdata/*")
	for _, path := range seeds {
		if content, err := os.ReadFile(path); err == nil && !strings.HasSuffix(path, ".sql") {
			f.Add(content)
		}
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, name := range []string{"rank0", "rank1"} {
			if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		run, err := ingest.Load([]string{dir}, "")
		if err != nil {
			return
		}
		for _, filter := range []model.Filter{{}, {Range: "ProfilerStep#5"}} {
			report := Report(run, filter)
			if _, err := json.Marshal(report); err != nil {
				t.Fatal(err)
			}
			for _, rank := range report.Ranks {
				if g := rank.GPU; g != nil && g.SpanNS != nil &&
					(min(*g.ComputeNS, *g.ExposedCommNS, *g.ExposedCopyNS, *g.IdleNS) < 0 ||
						*g.ComputeNS+*g.ExposedCommNS+*g.ExposedCopyNS+*g.IdleNS != *g.SpanNS) {
					t.Fatalf("the parts do not make up the span: %+v", g)
				}
			}
		}
	})
}
