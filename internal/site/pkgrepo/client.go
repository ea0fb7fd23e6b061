package pkgrepo

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/rankprof/rankprof/internal/base/redact"
	"github.com/rankprof/rankprof/internal/finding"
)

// Progress hears what a Client does.
type Progress interface {
	Say(format string, args ...any)
	// Transferred is called often. total is negative if it is unknown.
	Transferred(done, total int64)
}

// Client fetches from servers and folders alike.
type Client struct {
	Cache    string // where downloads are kept
	Progress Progress
	// Pause is the wait before the first retry, and doubles. Patience is how long a server may be silent.
	Pause, Patience time.Duration
	addresses       map[string]*url.URL // by Origin
}

// NewClient returns a client that keeps downloads in a folder.
func NewClient(cache string, progress Progress) *Client {
	return &Client{
		Cache: cache, Progress: progress, Pause: 250 * time.Millisecond, Patience: time.Minute,
		addresses: map[string]*url.URL{},
	}
}

// proxyFor reads the usual variables, and ALL_PROXY, which is all that some sites set.
func proxyFor() func(*url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("all_proxy"), os.Getenv("ALL_PROXY"))
	config.HTTPProxy = cmp.Or(config.HTTPProxy, all)
	config.HTTPSProxy = cmp.Or(config.HTTPSProxy, all)
	return config.ProxyFunc()
}

var web = sync.OnceValue(func() *http.Client {
	proxy := proxyFor()
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.Proxy = func(request *http.Request) (*url.URL, error) { return proxy(request.URL) }
	transport.DisableCompression = true // checksums are of the bytes as stored
	return &http.Client{Transport: transport}
})

// A hiccup is an error that may pass.
type hiccup struct{ error }

var errCut = errors.New("the download was cut short")

type statusError struct{ code int }

func (s statusError) Error() string { return fmt.Sprintf("%d %s", s.code, http.StatusText(s.code)) }

// watchedBody gives up on a server that falls silent.
type watchedBody struct {
	io.ReadCloser
	ctx      context.Context
	timer    *time.Timer
	patience time.Duration
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.timer.Reset(b.patience)
	n, err := b.ReadCloser.Read(p)
	b.timer.Stop()
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCut
	}
	if err != nil && err != io.EOF {
		err = hiccup{cmp.Or(context.Cause(b.ctx), err)}
	}
	return n, err
}

// request makes one attempt, and hands a successful response to use.
func (c *Client) request(
	ctx context.Context, method string, place Place, header http.Header, use func(*http.Response) error,
) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(c.Patience, func() { cancel(fmt.Errorf("the server was silent for %v", c.Patience)) })
	defer timer.Stop()
	request, err := http.NewRequestWithContext(ctx, method, c.addressOf(place), nil)
	if err != nil {
		return finding.Fail(DownloadFailed, "cannot fetch %s: %v", place, errors.Unwrap(err)).Cure("Correct the address.")
	}
	if header != nil {
		request.Header = header
	}
	request.Header.Set("User-Agent", "rankprof")
	response, err := web().Do(request)
	if untrusted, is := errors.AsType[*tls.CertificateVerificationError](err); is {
		return finding.Fail(DownloadFailed, "cannot fetch %s: %v", place,
			untrusted).Cure("Install ca-certificates, or name your site's certificates in SSL_CERT_FILE.")
	} else if err != nil {
		// It may quote a redirect's address, or a proxy's.
		cause := cmp.Or(context.Cause(ctx), errors.Unwrap(err), err)
		return hiccup{errors.New(redact.Text(cause.Error()))}
	}
	defer func() { _ = response.Body.Close() }()
	switch code := response.StatusCode; {
	case code == http.StatusOK || code == http.StatusPartialContent:
		response.Body = watchedBody{response.Body, ctx, timer, c.Patience}
		return use(response)
	case code >= 500 && code != http.StatusNotImplemented || code == http.StatusTooManyRequests ||
		code == http.StatusRequestTimeout:
		return hiccup{statusError{code}}
	default:
		return statusError{code}
	}
}

// persist repeats an attempt until it ends without a hiccup, or has failed four times in a row without getting further.
func (c *Client) persist(ctx context.Context, place Place, attempt func() (reached int64, err error)) error {
	const attempts = 4
	var furthest int64
	for failures := 1; ; failures++ {
		reached, err := attempt()
		if reached > furthest {
			furthest = reached
			failures = 1
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if _, mayPass := errors.AsType[hiccup](err); !mayPass {
			return explainStatus(place, err)
		}
		if failures == attempts {
			return finding.Fail(DownloadFailed, "cannot fetch %s: %v", place,
				err).Cure("Try again; what has arrived is kept. Behind a proxy, set https_proxy. "+
				"With no network, name a mirror with --repo, or bring the files and name them with --from.",
				fmt.Sprintf("tried %d times", attempts))
		}
		c.Progress.Say("%v; trying again", err)
		select {
		case <-ctx.Done():
		case <-time.After(c.Pause << (failures - 1)):
		}
	}
}

func explainStatus(place Place, err error) error {
	status, answered := errors.AsType[statusError](err)
	switch {
	case !answered:
		return err
	// Amazon's S3, which serves AMD's tarballs, answers 403 for a file that it lacks.
	case status.code == http.StatusNotFound || status.code == http.StatusGone || status.code == http.StatusForbidden:
		return finding.Fail(NotFound, "cannot fetch %s: %v", place, status).Cure(incomplete)
	default:
		return finding.Fail(DownloadFailed, "cannot fetch %s: %v", place,
			status).Cure("Check the address, and the login that it or your proxy needs.")
	}
}

const incomplete = "The repository may be incomplete, or in the middle of an update. " +
	"Try again later, or name another with --repo."

func explainLocal(place Place, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return finding.Fail(NotFound, "%s does not exist", place).Cure(incomplete)
	} else if err != nil {
		return finding.Fail(DownloadFailed, "cannot read %s: %v", place,
			cmp.Or(errors.Unwrap(err), err)).Cure("Make it readable, or use another copy.")
	}
	return nil
}
