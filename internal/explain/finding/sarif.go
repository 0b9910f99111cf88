package finding

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/lists"
)

// SARIFLog is the part of SARIF 2.1.0 that code scanning reads.
type SARIFLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules"`
		} `json:"driver"`
	} `json:"tool"`
	Invocations []sarifInvocation `json:"invocations"`
	Results     []sarifResult     `json:"results"`
}

type sarifText struct {
	Text string `json:"text"`
}

type sarifRule struct {
	ID               string    `json:"id"`
	ShortDescription sarifText `json:"shortDescription"`
	FullDescription  sarifText `json:"fullDescription"`
	Help             sarifText `json:"help"`
	Default          struct {
		Level string `json:"level"`
	} `json:"defaultConfiguration"`
}

type sarifInvocation struct {
	Successful    bool          `json:"executionSuccessful"`
	Notifications []sarifNotice `json:"toolExecutionNotifications,omitempty"`
}

type sarifNotice struct {
	Level   string    `json:"level"`
	Message sarifText `json:"message"`
}

type sarifResult struct {
	RuleID    string `json:"ruleId"`
	RuleIndex int    `json:"ruleIndex"`
	sarifNotice
	Locations []sarifLocation `json:"locations"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation,omitzero"`
	Logical [1]struct {
		Name string `json:"fullyQualifiedName"`
	} `json:"logicalLocations"`
}

var sarifLevels = map[Severity]string{Error: "error", Warning: "warning", Info: "note"}

// SARIF gives the findings and the notes as one run, which failed if some files were faulty.
// Files below the root are named from there, as code scanning wants.
func SARIF(findings []Finding, notes []string, faulty error, toolVersion, root string) SARIFLog {
	notices := lists.Map(notes, func(note string) sarifNotice { return sarifNotice{"note", plainText(note)} })
	if faulty != nil {
		notices = append(notices, sarifNotice{"error", plainText(faulty.Error())})
	}
	run := sarifRun{Results: []sarifResult{}, Invocations: []sarifInvocation{{faulty == nil, notices}}}
	run.Tool.Driver.Name, run.Tool.Driver.Version, run.Tool.Driver.Rules = "podproof", toolVersion, lists.Map(Checks, ruleOf)
	for _, f := range findings {
		var location sarifLocation
		location.Logical[0].Name = strings.TrimPrefix(f.Namespace+"/"+f.Workload, "/")
		if f.File != "" && f.File != document.Name(document.Stdin) {
			location.Physical.Artifact.URI, location.Physical.Region.StartLine = uriOf(f.File, root), max(f.Line, 1)
		}
		// Whoever reads this edits the file. Only a command that further steps rely on is kept.
		if len(f.Fix.Then) == 0 {
			f.Fix.Command = ""
		}
		message := plainText(f.Subject() + ": " + f.Message + "\nFix: " + f.Fix.String())
		run.Results = append(run.Results, sarifResult{f.Check.Name, slices.Index(Checks, f.Check), sarifNotice{sarifLevels[f.Severity], message}, []sarifLocation{location}})
	}
	return SARIFLog{"https://json.schemastore.org/sarif-2.1.0.json", "2.1.0", []sarifRun{run}}
}

func ruleOf(c Check) sarifRule {
	rule := sarifRule{ID: c.Name, ShortDescription: sarifText{c.Description}, FullDescription: sarifText{c.Description + "."}, Help: sarifText{
		"To see it happen: podproof show " + c.Case + ". To accept it, give the workload the annotation " + c.Annotation() + ", with a reason as its value.",
	}}
	rule.Default.Level = sarifLevels[c.Severity]
	return rule
}

// In a message, braces would mark a placeholder, and [text](target) a link.
var markup = strings.NewReplacer("{", "{{", "}", "}}", "](", "] (")

func plainText(text string) sarifText { return sarifText{markup.Replace(text)} }

func uriOf(file, root string) string {
	if below, err := filepath.Rel(root, file); err == nil && filepath.IsLocal(below) {
		file = below
	}
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(file))}
	if filepath.IsAbs(file) {
		uri.Scheme = "file"
	}
	return uri.String()
}
