package pkgrepo

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/rankprof/rankprof/internal/finding"
)

type silence struct{}

func (silence) Say(string, ...any)       {}
func (silence) Transferred(int64, int64) {}

func clientOf(t *testing.T, handler http.HandlerFunc) (*Client, Place) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client := NewClient(t.TempDir(), silence{})
	client.Pause = time.Microsecond
	return client, Place{server.URL, "file"}
}

// cutAfter drops the connection when it has sent some bytes of the body.
type cutAfter struct {
	http.ResponseWriter
	bytes int
}

func (c cutAfter) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.bytes)])
	if n < len(p) {
		c.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func TestADownloadSurvivesCutsAndANewEdition(t *testing.T) {
	editions := [][]byte{bytes.Repeat([]byte("first edition."), 20), bytes.Repeat([]byte("the second one"), 20)}
	var handler atomic.Pointer[http.HandlerFunc]
	client, place := clientOf(t, func(w http.ResponseWriter, r *http.Request) { (*handler.Load())(w, r) })
	caches := client.Cache
	rapid.Check(t, func(t *rapid.T) {
		cuts := rapid.SliceOfN(rapid.IntRange(0, 279), 0, 3).Draw(t, "cuts")
		resumes := rapid.Bool().Draw(t, "resumes")
		hasChecksum := rapid.Bool().Draw(t, "checksum")
		renewedAt := rapid.IntRange(1, 4).Draw(t, "renewed")
		var requests, edition atomic.Int32
		handler.Store(new(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			n := int(requests.Add(1)) - 1
			if n == renewedAt && !hasChecksum {
				edition.Store(1)
			}
			if !resumes {
				r.Header.Del("Range")
			}
			w.Header().Set("ETag", fmt.Sprintf(`"%d"`, edition.Load()))
			if n < len(cuts) {
				w = cutAfter{w, cuts[n]}
			}
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(editions[edition.Load()]))
		})))
		p := Package{Place: place}
		if hasChecksum {
			p.SHA256 = fmt.Sprintf("%x", sha256.Sum256(editions[0]))
		}
		client.Cache, _ = os.MkdirTemp(caches, "")
		path, err := client.Fetch(context.Background(), &p)
		if got, _ := os.ReadFile(path); err != nil || !bytes.Equal(got, editions[edition.Load()]) {
			t.Fatalf("got %q, %v", got, err)
		}
		if left, _ := os.ReadDir(client.Cache); len(left) != 1 {
			t.Fatalf("the cache holds %v", left)
		}
	})
}

func TestASilentServerIsGivenUpOn(t *testing.T) {
	client, place := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	client.Patience = 20 * time.Millisecond
	if _, err := client.Fetch(t.Context(), &Package{Place: place}); !finding.Is(err, DownloadFailed) ||
		!strings.Contains(err.Error(), "silent") {
		t.Error(err)
	}
}

func TestAnEndlessFileStopsAtItsListedSize(t *testing.T) {
	client, place := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = w.Write(make([]byte, 4096))
		}
	})
	_, err := client.Fetch(t.Context(), &Package{Place: place, Size: new(int64(100)), SHA256: strings.Repeat("0", 64)})
	if left, _ := os.ReadDir(client.Cache); !finding.Is(err, BadChecksum) || len(left) > 0 {
		t.Errorf("%v, and the cache holds %v", err, left)
	}
}
