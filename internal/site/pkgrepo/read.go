package pkgrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	"github.com/rankprof/rankprof/internal/base/lazy"
	"github.com/rankprof/rankprof/internal/base/regular"
	"github.com/rankprof/rankprof/internal/base/words"
	"github.com/rankprof/rankprof/internal/finding"
)

// maxIndex bounds what is held in memory. Debian's index of 60,000 packages has 50 MB.
const maxIndex = 128 << 20

var errTooLarge = fmt.Errorf("it is larger than %s", words.Bytes(maxIndex))

func readBounded(from io.Reader) ([]byte, error) {
	contents, err := io.ReadAll(io.LimitReader(from, maxIndex+1))
	if len(contents) > maxIndex {
		return nil, errTooLarge
	}
	return contents, err
}

func damagedIndex(place Place, err error) error {
	return finding.Fail(finding.DamagedInput, "%s cannot be read: %v", place, err).Cure(incomplete)
}

// Read returns a small file.
func (c *Client) Read(ctx context.Context, place Place) (contents []byte, err error) {
	if place.IsLocal() {
		contents, err = regular.ReadFile(place.String(), maxIndex)
		return contents, explainLocal(place, err)
	}
	err = c.persist(ctx, place, func() (int64, error) {
		return 0, c.request(ctx, http.MethodGet, place, nil, func(response *http.Response) (err error) {
			contents, err = readBounded(response.Body)
			return err
		})
	})
	if errors.Is(err, errTooLarge) {
		err = damagedIndex(place, err)
	}
	return contents, err
}

// Size checks that a file exists. A server may not tell its size.
func (c *Client) Size(ctx context.Context, place Place) (size *int64, err error) {
	if place.IsLocal() {
		info, err := os.Stat(place.String())
		if err != nil {
			return nil, explainLocal(place, err)
		}
		return new(info.Size()), nil
	}
	ask := func(method string) error {
		return c.request(ctx, method, place, nil, func(response *http.Response) error {
			if response.ContentLength >= 0 {
				size = &response.ContentLength
			}
			return nil
		})
	}
	err = c.persist(ctx, place, func() (int64, error) {
		err := ask(http.MethodHead)
		if errors.Is(err, statusError{http.StatusMethodNotAllowed}) ||
			errors.Is(err, statusError{http.StatusNotImplemented}) {
			err = ask(http.MethodGet)
		}
		return 0, err
	})
	return size, err
}

var listedName = lazy.Regexp(`href="(?:[^"?]*/)?([^"/?]+)/?"`)

// List returns the names in a folder, as far as a server shows them.
func (c *Client) List(ctx context.Context, folder Place) (names []string) {
	if folder.IsLocal() {
		entries, _ := os.ReadDir(folder.String())
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		return names
	}
	page, _ := c.Read(ctx, Place{folder.Origin, folder.Path + "/"})
	for _, match := range listedName().FindAllSubmatch(page, -1) {
		names = append(names, string(match[1]))
	}
	return names
}
