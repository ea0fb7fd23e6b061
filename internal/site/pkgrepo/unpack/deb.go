package unpack

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	"github.com/blakesmith/ar"
	"pault.ag/go/debian/control"
)

// openDeb goes through the members in the order that deb(5) prescribes: the control archive, then the data.
func openDeb(stream io.Reader) (*archive, error) {
	members := ar.NewReader(stream)
	controls, err := openMember(members, "control.tar")
	if err != nil {
		return nil, err
	}
	label, err := readControl(controls)
	if err = cmp.Or(err, controls.close()); err != nil {
		return nil, err
	}
	data, err := openMember(members, "data.tar")
	if err != nil {
		return nil, err
	}
	data.Label = label
	data.fromRoot = true
	return data, nil
}

func openMember(members *ar.Reader, name string) (*archive, error) {
	for {
		header, err := members.Next()
		if err != nil {
			return nil, fmt.Errorf("it ends before its %s", name)
		}
		if strings.HasPrefix(header.Name, name) {
			return openTar(members)
		}
	}
}

func readControl(controls *archive) (Label, error) {
	const maxControl = 1 << 20
	for {
		header, contents, err := controls.next()
		if errors.Is(err, io.EOF) {
			return Label{}, errors.New("it has no control file")
		} else if err != nil {
			return Label{}, err
		}
		if path.Clean(header.Name) == "control" {
			var fields struct{ Package, Version, Architecture string }
			err := control.Unmarshal(&fields, io.LimitReader(contents, maxControl))
			return Label{fields.Package, fields.Version, fields.Architecture}, err
		}
	}
}
