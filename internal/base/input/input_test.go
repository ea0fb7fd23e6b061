package input

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/base/need"
)

func textOf(content []byte) (string, error) {
	in := From(bytes.NewReader(content))
	defer in.Close()
	in.AsText()
	text, err := io.ReadAll(in)
	return string(text), err
}

func TestEachCompressorsOutputIsReadAndItsCutNoticed(t *testing.T) {
	text := "BZh9 starts this text\n" + strings.Repeat("größer\n", HeadSize/4)
	wide, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, name := range []string{"cat", "gzip", "zstd", "xz", "bzip2"} {
		t.Run(name, func(t *testing.T) {
			need.Commands(t, name)
			for _, content := range []string{text, wide} {
				command := exec.Command(name)
				command.Stdin = strings.NewReader(content)
				packed, err := command.Output()
				if err != nil {
					t.Fatal(err)
				}
				if got, err := textOf(packed); got != text || err != nil {
					t.Errorf("got %d of %d bytes, %v", len(got), len(text), err)
				}
				if _, err := textOf(packed[:len(packed)/2]); err == nil && name != "cat" {
					t.Error("half of it passed for the whole")
				}
			}
		})
	}
}

func TestAMarkedEncodingGivesTheSameText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOf(rapid.RuneFrom([]rune("a,\r\né漢😀"))).Draw(t, "text")
		encoded := []string{text, "\uFEFF" + text}
		for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
			wide, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
			encoded = append(encoded, wide)
		}
		for _, content := range encoded {
			if got, err := textOf([]byte(content)); got != text || err != nil {
				t.Fatalf("%q gives %q, %v", content, got, err)
			}
		}
	})
}

func TestAPipeWhoseWriterSaidNothingHadOne(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	go func() { _ = os.WriteFile(path, nil, 0) }()
	for _, want := range []bool{false, true} {
		in, err := OpenPipe(path)
		if err != nil || in.HadNoWriter != want {
			t.Fatalf("got %+v, %v; want HadNoWriter %v", in, err, want)
		}
		in.Close()
	}
}
