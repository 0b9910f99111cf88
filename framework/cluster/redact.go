package cluster

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	hidden = "[redacted]"
	// Hiding a shorter value, such as "true", would garble messages and protect nothing.
	shortestSecret = 5
	secretWords    = `secret|passw|pwd|passphrase|token|credential|auth|sas|key`
)

var (
	secretName = regexp.MustCompile(`(?i)` + secretWords)
	// Drivers quote their mount commands and requests, with values that no class shows.
	secretSetting = regexp.MustCompile(`(?i)((?:` + secretWords + `)[\w.-]*(?:=|\\?": ?)\\?"?)[^\s,;&"'\\\]]+`)
	urlLogin      = regexp.MustCompile(`(://)[^/\s@]+@`)
)

// secrets are the values that must not reach results or logs, longest first.
type secrets struct {
	mu     sync.RWMutex
	values []string
}

func (s *secrets) add(values ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		if len(value) >= shortestSecret && !slices.Contains(s.values, value) {
			s.values = append(s.values, value)
		}
	}
	slices.SortFunc(s.values, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
}

// Conceal keeps each parameter whose name suggests a secret out of the events and errors that the Cluster returns.
func (c *Cluster) Conceal(parameters map[string]string) {
	for name, value := range parameters {
		// A secret's namespace is often the run's too, and is in most messages for that reason.
		if secretName.MatchString(name) && !strings.HasSuffix(strings.ToLower(name), "namespace") {
			c.secrets.add(value)
		}
	}
}

// Redact hides what Conceal was given, settings whose names suggest a secret, and logins in URLs.
func (c *Cluster) Redact(text string) string {
	text = urlLogin.ReplaceAllString(text, "${1}"+hidden+"@")
	c.secrets.mu.RLock()
	defer c.secrets.mu.RUnlock()
	// The known values come first, since a pattern would stop at a space or a comma inside one.
	const mark = "\x00"
	for _, value := range c.secrets.values {
		text = strings.ReplaceAll(text, value, mark)
	}
	return strings.ReplaceAll(secretSetting.ReplaceAllString(text, "${1}"+mark), mark, hidden)
}

// redacted is an error of the cluster's own wording.
type redacted struct {
	err     error
	cluster *Cluster
}

func (r redacted) Error() string { return r.cluster.Redact(r.err.Error()) }
func (r redacted) Unwrap() error { return r.err }
