package pkgrepo

import (
	"errors"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/rankprof/rankprof/internal/base/redact"
)

// A Mirror is a repository's address, which may hold a login, or a token in its path or query.
type Mirror struct {
	// Origin is the address without those. Only it goes into messages, records and the names of cached files.
	Origin  string
	address *url.URL // nil for a folder
}

// ParseMirror reads a URL or a folder's path. Its errors do not quote it.
func ParseMirror(text string) (Mirror, error) {
	if !strings.Contains(text, "://") {
		return Mirror{Origin: text}, nil
	}
	address, err := url.Parse(text)
	switch {
	case err == nil && address.Scheme == "file":
		return Mirror{Origin: address.Path}, nil
	case err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https":
		return Mirror{}, errors.New("is no http, https or file URL (" + escapeLogin + ")")
	case strings.Contains(address.EscapedPath()+address.RawQuery+address.Fragment, "@"):
		// The start of the password would be taken for the host, and the rest for a path.
		return Mirror{}, errors.New("has an @ after its host (write %40 for it; " + escapeLogin + ")")
	}
	address.Fragment = ""
	public := url.URL{Scheme: address.Scheme, Host: address.Host, Path: address.Path, RawPath: address.RawPath}
	return Mirror{redact.Text(strings.TrimRight(public.String(), "/")), address}, nil
}

const escapeLogin = "in a password, write / as %2F, ? as %3F and # as %23"

// HasSecret reports whether Origin lacks something that the server may need.
func (m Mirror) HasSecret() bool {
	return m.address != nil && strings.TrimRight(m.address.String(), "/") != m.Origin
}

// Origin turns a mirror's URL or folder into a Place's Origin, and keeps the URL's secrets for the requests.
func (c *Client) Origin(text string) (string, error) {
	mirror, err := ParseMirror(text)
	if err != nil {
		return "", err
	}
	if mirror.address != nil {
		c.addresses[mirror.Origin] = mirror.address
		return mirror.Origin, nil
	}
	if info, err := os.Stat(mirror.Origin); err != nil || !info.IsDir() {
		return "", errors.New("is neither a URL nor a folder")
	}
	return filepath.Abs(mirror.Origin)
}

// addressOf puts the secrets back.
func (c *Client) addressOf(place Place) string {
	base := c.addresses[place.Origin]
	if base == nil {
		return place.String()
	}
	top := *base
	top.RawQuery = ""
	address := Place{strings.TrimRight(top.String(), "/"), place.Path}.String()
	if base.RawQuery != "" {
		address += "?" + base.RawQuery
	}
	return address
}

// IsExposed reports whether anyone on the network could change the file on its way.
func (p Place) IsExposed() bool {
	address, err := url.Parse(p.Origin)
	return err == nil && isExposed(address)
}

func isExposed(address *url.URL) bool {
	host := address.Hostname()
	return address.Scheme == "http" && host != "localhost" && !net.ParseIP(host).IsLoopback()
}
