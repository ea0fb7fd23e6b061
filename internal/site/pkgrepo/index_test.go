package pkgrepo

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rankprof/rankprof/internal/base/need"
	"github.com/rankprof/rankprof/internal/finding"
)

func TestBuiltFor(t *testing.T) {
	for version, want := range map[string]string{
		"1.0.0.60403-128~22.04": "6.4.3", "1.0.0.60403-sles156.128": "6.4.3", "6.4.43482.60400-47.el9": "6.4.0",
		"1.0.0.100000-1": "10.0.0",
		"0.6.0-47~22.04": "", "1.2.20201-1": "", "6.4.43482-1": "", "5.2.3-2": "",
	} {
		if got := BuiltFor(version); got.IsKnown() != (want != "") || got.IsKnown() && got.String() != want {
			t.Errorf("%s is for %v, want %q", version, got, want)
		}
	}
}

func TestTheBestProviderAndUnsafeEntries(t *testing.T) {
	var list string
	for _, fields := range []string{
		"a 9-1 amd64 a9", "a 10-1 amd64 a10", "a 11-1 arm64 arm", "a6.4.3 12-1 amd64 twin", "a-asan 13-1 amd64 asan",
		"b 1 all ../b",
	} {
		for n, value := range strings.Fields(fields) {
			list += []string{"Package", "Version", "Architecture", "Filename"}[n] + ": " + value + "\n"
		}
		list += "Provides: a\nSHA256: 00\n\n"
	}
	entries, err := parsePackages(Place{Origin: "/mirror"}, []byte(list))
	if err != nil {
		t.Fatal(err)
	}
	index := Index{Entries: entries, compare: compareDebian}
	var order []string
	for _, e := range index.Providers("a") {
		order = append(order, e.Path)
	}
	if strings.Join(order, " ") != "a10 a9 twin" {
		t.Errorf("the order is %v", order)
	}
	best := index.Providers("a")[0]
	if index.Check(best) != nil || index.Check(index.Providers("b")[0]) == nil {
		t.Error("only the entry outside the repository should be refused")
	}
	best.SHA256 = ""
	if !finding.Is(index.Check(best), BadChecksum) {
		t.Error("an entry without a checksum passes")
	}
}

// AMD's key dates from 2016, has expired before, and has been renewed under the same fingerprint.
func TestOldExpiredAndRenewedKeys(t *testing.T) {
	need.Commands(t, "gpg", "gpg-agent")
	t.Chdir(t.TempDir())
	output, err := exec.Command("bash", "-ec", `export GNUPGHOME=$PWD; trap 'gpgconf --kill gpg-agent' EXIT
		old="gpg --batch --faked-system-time 20160801T000000! --cert-digest-algo SHA1 --digest-algo SHA1"
		$old --passphrase '' --quick-generate-key repository rsa2048 sign 1y
		echo signed | $old --clearsign >InRelease; echo unsigned >>InRelease
		gpg --export >expired
		gpg --batch --quick-set-expire "$(gpg --with-colons --list-keys | awk -F: '/^fpr/ { print $10 }')" never
		gpg --armor --export >renewed`).CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	check := func(name string) (string, error) {
		file, _ := os.ReadFile(name)
		release, _ := os.ReadFile("InRelease")
		keys, err := ParseKeys(file)
		if err != nil {
			t.Fatal(err)
		}
		if _, found := keys.Only(strings.Repeat("A", 40)); found {
			t.Error("another fingerprint is found")
		}
		pinned, _ := keys.Only(keys.Fingerprints()[0])
		text, _, err := pinned.checkInline(Place{"/", "InRelease"}, release)
		return strings.TrimSpace(string(text)), err
	}
	if _, err := check("expired"); !finding.Is(err, BadSignature) || !strings.Contains(err.Error(), "expired") {
		t.Errorf("with the expired key: %v", err)
	}
	if text, err := check("renewed"); err != nil || text != "signed" {
		t.Errorf("with the renewed key: %q, %v", text, err)
	}
}
