package pkgrepo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/sha512"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rankprof/rankprof/internal/base/filelock"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
)

// maxDownload bounds a file of unknown size. A whole ROCm for one family of GPUs has about 2 GB.
const maxDownload = 32 << 30

// maxEdition bounds an ETag or a date.
const maxEdition = 4 << 10

// Fetch returns the path of a package's file, verified if it has a checksum. It fills in Size and SHA256.
// A file in a folder is read where it lies.
func (c *Client) Fetch(ctx context.Context, p *Package) (string, error) {
	if p.IsLocal() {
		err := p.verifyFile(p.String())
		if !finding.Is(err, BadChecksum) {
			err = explainLocal(p.Place, err)
		}
		return p.String(), err
	}
	file := c.cached(*p)
	lock, err := filelock.Take(ctx, file+".lock", func() {
		c.Progress.Say("waiting for another download of %s", p.File())
	})
	if err != nil {
		return "", err
	}
	defer lock.Delete()
	if p.verifyFile(file) == nil {
		return file, nil
	}
	size := ""
	if p.Size != nil {
		size = " (" + words.Bytes(*p.Size) + ")"
	}
	c.Progress.Say("fetching %s%s", p.File(), size)
	for {
		d := download{client: c, Package: *p, part: file + ".part"}
		if err := c.persist(ctx, p.Place, func() (int64, error) { err := d.attempt(ctx); return d.done, err }); err != nil {
			// Keeping it would leave the user's disk full.
			if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
				_ = d.discard()
			}
			return "", err
		}
		if err = p.verifyFile(d.part); err == nil {
			err = os.Rename(d.part, file)
		}
		// What an earlier run left may be at fault, and then a whole download deserves a try.
		if discarded := d.discard(); !finding.Is(err, BadChecksum) || !d.inherited || discarded != nil {
			return file, err
		}
	}
}

func (c *Client) cached(p Package) string {
	key := sha256.Sum256([]byte(cmp.Or(p.SHA256, p.sha512, p.String())))
	return filepath.Join(c.Cache, fmt.Sprintf("%x-%s", key[:8], p.File()))
}

// Evict drops a fetched file that turned out to be bad.
func (c *Client) Evict(file string) {
	if filepath.Dir(file) == filepath.Clean(c.Cache) {
		_ = os.Remove(file)
	}
}

func (p *Package) verifyFile(path string) error {
	file, err := regular.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() > maxDownload {
		return fmt.Errorf("it is too large for a package: %s", words.Bytes(info.Size()))
	}
	return p.verify(file)
}

func (p *Package) verify(contents io.Reader) error {
	short := sha256.New()
	algorithm := "SHA-256"
	want := p.SHA256
	checked := short
	all := io.Writer(short)
	if want == "" && p.sha512 != "" {
		algorithm = "SHA-512"
		want = p.sha512
		checked = sha512.New()
		all = io.MultiWriter(short, checked)
	}
	size, err := io.Copy(all, contents)
	if err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", checked.Sum(nil)); want != "" && !strings.EqualFold(got, want) {
		return finding.Fail(BadChecksum, "%s has the wrong checksum", p.Place).Cure(
			"It was damaged or changed, or the repository is in the middle of an update. "+
				"Try again later, or name another with --repo.",
			fmt.Sprintf("expected %s %s", algorithm, want), fmt.Sprintf("found %s in %d bytes", got, size))
	}
	p.Size = &size
	p.SHA256 = fmt.Sprintf("%x", short.Sum(nil))
	return nil
}

// A download appends to a partial file, which outlives a failure.
type download struct {
	client *Client
	Package
	part      string
	done      int64
	attempts  int
	inherited bool
}

// edition is the file that keeps the server's ETag or date, so that halves of two editions are never joined.
func (d *download) edition() string { return d.part + ".edition" }

func (d *download) discard() error {
	_ = os.Remove(d.edition())
	return os.RemoveAll(d.part)
}

func (d *download) attempt(ctx context.Context) error {
	// Writing to a FIFO would wait for a reader.
	for _, path := range []string{d.part, d.edition()} {
		if info, err := os.Stat(path); err == nil && regular.Check(info) != nil {
			_ = d.discard()
		}
	}
	header := http.Header{}
	edition, _ := regular.ReadFile(d.edition(), maxEdition)
	d.done = 0
	if info, err := os.Stat(d.part); err == nil && info.Size() > 0 && (d.HasChecksum() || len(edition) > 0) {
		d.done = info.Size()
		d.inherited = d.inherited || d.attempts == 0
		header.Set("Range", fmt.Sprintf("bytes=%d-", d.done))
		if !d.HasChecksum() {
			header.Set("If-Range", string(edition))
		}
	}
	d.attempts++
	err := d.client.request(ctx, http.MethodGet, d.Place, header, d.receive)
	if errors.Is(err, statusError{http.StatusRequestedRangeNotSatisfiable}) {
		return cmp.Or(d.discard(), error(hiccup{err}))
	}
	return err
}

func (d *download) receive(response *http.Response) error {
	if !d.HasChecksum() && !d.IsExposed() && passedInTheOpen(response) {
		return finding.Fail(DownloadFailed, "%s is redirected through plain HTTP, and has no checksum", d.Place).Cure(
			"Name a mirror that stays on HTTPS with --repo, or fetch the file yourself and use --from with --sha256.")
	}
	mode := os.O_APPEND
	if response.StatusCode == http.StatusOK {
		mode = os.O_TRUNC
		d.done = 0
	} else if !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", d.done)) {
		return cmp.Or(d.discard(), error(hiccup{fmt.Errorf("the server did not resume at byte %d", d.done)}))
	}
	file, err := os.OpenFile(d.part, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return err
	}
	limit := int64(maxDownload)
	if d.Size != nil {
		limit = *d.Size
	}
	if err = os.WriteFile(d.edition(), []byte(cmp.Or(response.Header.Get("ETag"), response.Header.Get("Last-Modified"))),
		0o644); err == nil {
		_, err = io.Copy(io.MultiWriter(file, d), io.LimitReader(response.Body, limit+1-d.done))
	}
	err = cmp.Or(err, file.Close())
	switch {
	case err == nil && d.done < limit && d.Size != nil && response.ContentLength < 0:
		return hiccup{errCut}
	case err == nil && d.done > limit && !d.HasChecksum():
		_ = d.discard()
		return finding.Fail(DownloadFailed, "%s goes on beyond %s", d.Place, words.Bytes(limit)).Cure(incomplete)
	}
	return err
}

func passedInTheOpen(response *http.Response) bool {
	for ; response != nil; response = response.Request.Response {
		if isExposed(response.Request.URL) {
			return true
		}
	}
	return false
}

// Write counts what has arrived.
func (d *download) Write(p []byte) (int, error) {
	total := int64(-1)
	if d.Size != nil {
		total = *d.Size
	}
	d.done += int64(len(p))
	d.client.Progress.Transferred(d.done, total)
	return len(p), nil
}
