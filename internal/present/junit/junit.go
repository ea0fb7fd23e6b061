// Package junit writes findings as the XML that CI systems show.
package junit

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"

	"github.com/rankprof/rankprof/internal/finding"
)

type testSuite struct {
	XMLName  xml.Name   `xml:"testsuite"`
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *failure `xml:"failure"`
	Output  string   `xml:"system-out,omitempty"`
}

type failure struct {
	Type    string `xml:"type,attr"`
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// Write writes a test case for each finding, which fails if it is an error. Without findings, one case passes.
func Write(out io.Writer, command string, findings []finding.Finding) error {
	suite := testSuite{Name: command}
	for _, f := range findings {
		c := testCase{Class: command + "." + string(f.ID), Name: f.Summary}
		details := strings.Join(append([]string{"fix: " + f.Fix}, f.Evidence...), "\n")
		if f.Severity == finding.Error {
			c.Failure = &failure{string(f.ID), f.Summary, details}
			suite.Failures++
		} else {
			c.Output = string(f.Severity) + "\n" + details
		}
		suite.Cases = append(suite.Cases, c)
	}
	if len(findings) == 0 {
		suite.Cases = []testCase{{Class: command, Name: "no findings"}}
	}
	suite.Tests = len(suite.Cases)
	text, err := xml.MarshalIndent(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   testSuite
	}{Suite: suite}, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(out, "%s%s\n", xml.Header, text)
	}
	return err
}
