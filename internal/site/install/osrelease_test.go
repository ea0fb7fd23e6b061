package install

import (
	"strings"
	"testing"
)

func TestEachSystemGetsItsBuilds(t *testing.T) {
	for fields, want := range map[string]string{
		`ID="rocky";ID_LIKE="rhel centos fedora";VERSION_ID="9.1"`:               "rhel:9.1 el9",
		`ID="almalinux";ID_LIKE="rhel centos fedora";VERSION_ID="8.10"`:          "rhel:8.10 el8",
		`ID="rhel";ID_LIKE="fedora";VERSION_ID="10.0"`:                           "rhel:10.0 el10",
		`ID="centos";VERSION_ID="9"`:                                             "rhel:9.0 el9",
		`ID="toss";ID_LIKE="rhel fedora";VERSION_ID="8.9"`:                       "rhel:8.9 el8",
		`ID="sles";ID_LIKE="suse";VERSION_ID="15.5"`:                             "opensuse:15.5 zyp",
		`ID="opensuse-leap";ID_LIKE="suse opensuse";VERSION_ID="15.6"`:           "opensuse:15.6 zyp",
		`ID=ubuntu;ID_LIKE=debian;VERSION_ID="24.04"`:                            "ubuntu:24.04 apt noble",
		`ID=linuxmint;ID_LIKE=ubuntu;VERSION_ID="21.3";UBUNTU_CODENAME=jammy`:    "ubuntu:22.04 apt jammy",
		`ID=debian;VERSION_ID="12"`:                                              "ubuntu:22.04 apt jammy",
		"\uFEFFID='debian'\r;# a comment\r;VERSION_ID='13'\r":                    "ubuntu:24.04 apt noble",
		`ID=fedora;VERSION_ID=41`:                                                "fedora:41",
		`ID="opensuse-tumbleweed";ID_LIKE="opensuse suse";VERSION_ID="20250101"`: "opensuse-tumbleweed:20250101",
		`ID=arch`: "arch",
	} {
		s := readOSRelease(strings.ReplaceAll(fields, ";", "\n"))
		got := s.builds()
		if channels := channelsOf(s); len(channels) > 0 {
			got = strings.TrimSpace(got + " " + channels[0].folder + " " + channels[0].suite)
		}
		if got != want {
			t.Errorf("%s: %s, want %s", fields, got, want)
		}
		// Records and lock files store this name.
		if stored, _ := parseOS(s.builds()); !stored.sharesBuildsWith(s) {
			t.Errorf("%s is not read back", s.builds())
		}
	}
}
