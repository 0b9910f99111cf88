package report

import (
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/podproof/podproof/framework/results"
)

type junitCounts struct {
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Skipped  int    `xml:"skipped,attr"`
	Time     string `xml:"time,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	Name    string   `xml:"name,attr"`
	junitCounts
	Suites []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Timestamp  string          `xml:"timestamp,attr"`
	Properties []junitProperty `xml:"properties>property"`
	Cases      []junitCase     `xml:"testcase"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitCase struct {
	Name      string        `xml:"name,attr"`
	Classname string        `xml:"classname,attr"`
	Time      string        `xml:"time,attr"`
	Failure   *junitProblem `xml:"failure"`
	Error     *junitProblem `xml:"error"`
	Skipped   *junitProblem `xml:"skipped"`
	Output    string        `xml:"system-out,omitempty"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",cdata"`
}

// JUnit writes the run for a CI system: a testsuite for each suite, and a testcase named by each id.
// Only fail and error count against the run, as with the exit code. The other verdicts are skipped, with the reason.
func JUnit(w io.Writer, run *results.Run) error {
	report := junitReport{Name: "podproof", junitCounts: junitCountsOf(run.Cases, run.Seconds)}
	names, suites := groupBy(run.Cases, func(c *results.Case) []string {
		suite, _, _ := strings.Cut(c.ID, "/")
		return []string{suite}
	})
	for _, name := range names {
		suite := junitSuite{Name: harmless(name), Timestamp: run.StartedAt.UTC().Format("2006-01-02T15:04:05"), Properties: junitProperties(run)}
		var seconds float64
		for _, c := range suites[name] {
			suite.Cases = append(suite.Cases, junitCaseOf(&c))
			seconds += c.Seconds
		}
		suite.junitCounts = junitCountsOf(suites[name], seconds)
		report.Suites = append(report.Suites, suite)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err != nil {
		return fmt.Errorf("encode JUnit: %w", err)
	}
	_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, text)
	return err
}

func junitCountsOf(cases []results.Case, seconds float64) junitCounts {
	counts := tallyOf(cases)
	return junitCounts{
		Tests: len(cases), Failures: counts[results.Fail], Errors: counts[results.Error],
		Skipped: len(cases) - counts[results.Pass] - counts[results.Fail] - counts[results.Error],
		Time:    fmt.Sprintf("%.3f", seconds),
	}
}

func junitCaseOf(c *results.Case) junitCase {
	testcase := junitCase{Name: harmless(c.ID), Classname: harmless(groupOf(c.ID)), Time: fmt.Sprintf("%.3f", c.Seconds)}
	problem := &junitProblem{Message: harmless(c.Reason), Text: strings.Join(evidence(c), "\n")}
	switch c.Verdict {
	case results.Pass:
		if c.Emulated {
			testcase.Output = "Ran on an emulated node."
		}
	case results.Fail:
		testcase.Failure = problem
	case results.Error:
		testcase.Error = problem
	default:
		problem.Message = harmless(string(c.Verdict)) + ": " + problem.Message
		testcase.Skipped = problem
	}
	return testcase
}

func junitProperties(run *results.Run) []junitProperty {
	env := run.Environment
	values := map[string]string{
		"podproof": run.Podproof, "complete": strconv.FormatBool(run.Complete), "kubernetes": env.Kubernetes,
		"engine": env.Engine, "imagePath": env.ImagePath, "nfsDriver": env.NFSDriver,
	}
	for role, image := range env.Images {
		values["image."+role] = image
	}
	var properties []junitProperty
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if values[name] != "" {
			properties = append(properties, junitProperty{Name: harmless(name), Value: harmless(values[name])})
		}
	}
	return properties
}
