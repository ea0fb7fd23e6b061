package pkgrepo

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"github.com/rankprof/rankprof/internal/finding"
)

// Keys are those that may sign an index.
type Keys struct{ ring openpgp.EntityList }

// ParseKeys reads what `gpg --export` writes, with or without --armor.
func ParseKeys(file []byte) (Keys, error) {
	ring, err := openpgp.ReadKeyRing(bytes.NewReader(dearmored(file)))
	if err != nil || len(ring) == 0 {
		return Keys{}, errors.New("it holds no OpenPGP public key")
	}
	return Keys{ring}, nil
}

// dearmored joins the contents of all armoured blocks. A file without any is returned as it is.
func dearmored(file []byte) []byte {
	const start = "-----BEGIN PGP "
	blocks := strings.Split(string(file), start)[1:]
	if len(blocks) == 0 {
		return file
	}
	var packets bytes.Buffer
	for _, text := range blocks {
		if block, err := armor.Decode(strings.NewReader(start + text)); err == nil {
			_, _ = packets.ReadFrom(block.Body) // what is damaged fails as a key or a signature
		}
	}
	return packets.Bytes()
}

func fingerprint(key *openpgp.Entity) string { return fmt.Sprintf("%X", key.PrimaryKey.Fingerprint) }

// Fingerprints lists the keys.
func (k Keys) Fingerprints() (all []string) {
	for _, key := range k.ring {
		all = append(all, fingerprint(key))
	}
	return all
}

// Only drops all keys but one.
func (k Keys) Only(pinned string) (Keys, bool) {
	ring := slices.DeleteFunc(slices.Clone(k.ring), func(key *openpgp.Entity) bool { return fingerprint(key) != pinned })
	return Keys{ring}, len(ring) > 0
}

// checkDetached returns the fingerprint of the key that signed.
func (k Keys) checkDetached(place Place, text, signature []byte) (string, error) {
	signer, err := openpgp.CheckDetachedSignature(k.ring, bytes.NewReader(text), bytes.NewReader(dearmored(signature)),
		nil)
	return k.verdict(place, signer, err)
}

// checkInline also returns the signed text. What stands around it in the file is not vouched for.
func (k Keys) checkInline(place Place, file []byte) ([]byte, string, error) {
	block, _ := clearsign.Decode(file)
	if block == nil {
		return nil, "", unsigned(place)
	}
	signer, err := block.VerifySignature(k.ring, nil)
	by, err := k.verdict(place, signer, err)
	return block.Plaintext, by, err
}

func unsigned(place Place) error {
	return finding.Fail(BadSignature, "%s has no signature",
		place).Cure("Copy AMD's signature files into the mirror too, or sign its indexes and name your key with --key.")
}

func (k Keys) verdict(place Place, signer *openpgp.Entity, err error) (string, error) {
	trusted := "trusted: " + strings.Join(k.Fingerprints(), ", ")
	switch {
	case err == nil:
		return fingerprint(signer), nil
	case errors.Is(err, pgperrors.ErrUnknownIssuer):
		return "", finding.Fail(BadSignature, "the signature of %s is not by a trusted key",
			place).Cure("If the mirror signs with a key of its own, name that with --key.", trusted)
	case errors.Is(err, pgperrors.ErrKeyExpired):
		return "", finding.Fail(BadSignature, "the key that made the signature of %s has expired",
			place).Cure("Get the renewed key, and put it in the mirror or name it with --key.", trusted)
	default:
		return "", finding.Fail(BadSignature, "%s has a bad signature", place).Cure(
			"It was changed after it was signed. Do not use this repository until its owner has looked into that.", err.Error(),
			trusted)
	}
}
