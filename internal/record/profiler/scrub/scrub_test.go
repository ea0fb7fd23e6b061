package scrub

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ncruces/go-sqlite3"
	"google.golang.org/protobuf/encoding/protowire"
)

var job = Job{
	Args: []string{"./app", "--password", "hush one", "-n", "3"},
	Env:  []string{"NOTE=hush", "NCCL_DEBUG=WARN"},
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func cleaned(t *testing.T, name string, content []byte) []byte {
	t.Helper()
	path := filepath.Join(t.TempDir(), ".scratch", name)
	check(t, os.Mkdir(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, content, 0o666))
	check(t, job.Folder(filepath.Dir(filepath.Dir(path))))
	clean, err := os.ReadFile(path)
	check(t, err)
	return clean
}

func TestText(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{
			"config.json", `{"a": inf, "environment" : {"NOTE": "hush", "NCCL_DEBUG": "WARN"}, "b": "environment",}`,
			`{"a": inf, "environment" : {"NCCL_DEBUG":"WARN"}, "b": "environment",}`,
		},
		{
			"metadata.json",
			`{"environment": [{"key": "NOTE", "value": "hush"}], "command_line": ["a", "--token", "hush"]}`,
			`{"environment": [], "command_line": ["a","--token","REDACTED"]}`,
		},
		{
			"child.json", `{"command": "./child -n 3 --token=a -b hush"}`,
			`{"command": "./child -n 3 --token=REDACTED"}`,
		},
		{"child.log", "run ./child --password \"a hush\"\nnext", "run ./child --password REDACTED\nnext"},
		{"cut.json", `{"command": [ "a" ], "environment": ["NOTE=hush", "B`, `{"command": [ "a" ], "environment":`},
		{"quoted.json", `{"name": "\"environment\": [\"x\"]"}`, `{"name": "\"environment\": [\"x\"]"}`},
		{
			"log.txt", "vars: {'NOTE': 'hush', 'NCCL_DEBUG': 'WARN'}\n  NOTE=hush\nrun ./app --password hush one -n 3",
			"vars: {'NOTE': 'REDACTED', 'NCCL_DEBUG': 'WARN'}\n  NOTE=REDACTED\nrun ./app --password REDACTED -n 3",
		},
	} {
		if got := string(cleaned(t, c.name, []byte(c.text))); got != c.want {
			t.Errorf("%s became\n%s\nwant\n%s", c.name, got, c.want)
		}
	}
}

func TestPerfettoKeepsEveryLength(t *testing.T) {
	field := func(number protowire.Number, parts ...[]byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), bytes.Join(parts, nil))
	}
	trace := func(args ...string) []byte {
		var fields [][]byte
		for _, arg := range args {
			fields = append(fields, field(processCommandLine, []byte(arg)))
		}
		descriptor := field(tracePacket, field(packetTrackDescriptor, field(trackProcess, fields...)))
		other := field(tracePacket, field(11, make([]byte, 200<<10)))
		return bytes.Join([][]byte{descriptor, other, {0}, descriptor, other[:100]}, nil)
	}
	got := cleaned(t, "a.proto", trace("app", "--token", "hush", "--api-key=hush-hush-hush"))
	if !bytes.Equal(got, trace("app", "--token", "REDA", "--api-key=REDACTED      ")) {
		t.Errorf("the trace starts with %q", got[:80])
	}
}

// Each database is copied while its writer still has it open, as a kill would leave it.
func TestDatabasesKeepNoTrace(t *testing.T) {
	environment := `'{"NCCL_DEBUG": "WARN", "NOTE": "` + strings.Repeat("hush ", 5000) + `"}'`
	filled := `PRAGMA secure_delete = OFF;
		CREATE TABLE rocpd_info_process_a (id INTEGER PRIMARY KEY, command, environment);
		CREATE VIEW rocpd_info_process AS SELECT * FROM rocpd_info_process_a;
		CREATE TABLE kernels (name); INSERT INTO kernels VALUES ('gemm');
		INSERT INTO rocpd_info_process_a VALUES (1, 'app --password hush one -n 3', ` + environment + `);`
	for state, script := range map[string]string{
		"closed":      filled,
		"free pages":  filled + "INSERT INTO kernels VALUES (" + environment + "); DELETE FROM kernels WHERE rowid = 2",
		"log":         "PRAGMA journal_mode = WAL;" + filled,
		"old journal": "PRAGMA journal_mode = PERSIST;" + filled + "UPDATE rocpd_info_process_a SET id = 2",
		"hot journal": filled + `PRAGMA cache_size = 1; BEGIN; UPDATE rocpd_info_process_a SET id = 2;
			INSERT INTO kernels VALUES (zeroblob(1000000))`,
	} {
		t.Run(state, func(t *testing.T) {
			written := t.TempDir()
			writer, err := sqlite3.Open(written + "/a.db")
			check(t, err)
			check(t, writer.Exec(script))
			folder := t.TempDir()
			check(t, os.CopyFS(folder, os.DirFS(written)))
			check(t, writer.Close())

			check(t, job.Folder(folder))
			files, _ := filepath.Glob(folder + "/*")
			for _, file := range files {
				if content, _ := os.ReadFile(file); bytes.Contains(content, []byte("hush")) {
					t.Errorf("%s holds the secret", filepath.Base(file))
				}
			}
			db, err := sqlite3.Open(folder + "/a.db")
			check(t, err)
			got, err := column(db, `SELECT command || environment FROM rocpd_info_process
				UNION ALL SELECT name FROM kernels UNION ALL SELECT * FROM pragma_integrity_check`)
			check(t, err)
			check(t, db.Close())
			if want := `app --password REDACTED -n 3{"NCCL_DEBUG":"WARN"}|gemm|ok`; strings.Join(got, "|") != want {
				t.Errorf("it holds %q", got)
			}
		})
	}
}

func TestAFileThatCannotBeCleanedStaysWholeAndPrivate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.db")
	const damaged = "SQLite format 3\x00 hush"
	check(t, os.WriteFile(path, []byte(damaged), 0o644))
	failure := job.File(path)
	content, _ := os.ReadFile(path)
	info, err := os.Stat(path)
	check(t, err)
	if failure == nil || string(content) != damaged || info.Mode() != 0o600 {
		t.Errorf("it gives %v, and leaves %q with the mode %v", failure, content, info.Mode())
	}
}
