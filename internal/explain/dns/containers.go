package dns

import (
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/rules/resolver"
)

// container is one of a pod's, with the key of the list that holds it.
type container struct {
	*corev1.Container
	list      string
	namespace string
}

func (p *pod) containers() (all []container) {
	for i := range p.Spec.InitContainers {
		all = append(all, container{&p.Spec.InitContainers[i], "initContainers", p.settings.Namespace})
	}
	for i := range p.Spec.Containers {
		all = append(all, container{&p.Spec.Containers[i], "containers", p.settings.Namespace})
	}
	return all
}

func (c container) path(keys ...string) []string { return append([]string{c.list, c.Name}, keys...) }

// variable is a reference as Kubernetes or a shell writes it, or the usual way for a script to learn its namespace.
var variable = regexp.MustCompile(`\$\(\w+\)|\$\{\w+\}|\$\w+|\$\(cat /(var/)?run/secrets/kubernetes.io/serviceaccount/namespace\)`)

// expand replaces the variables whose values the spec shows, and leaves the others.
func (c container) expand(text string) string {
	return variable.ReplaceAllStringFunc(text, func(reference string) string {
		name := strings.Trim(reference, "$(){}")
		at := slices.IndexFunc(c.Env, func(env corev1.EnvVar) bool { return env.Name == name })
		switch {
		case strings.HasPrefix(name, "cat "):
			return c.namespace
		// No host name is longer.
		case at < 0 || len(c.Env[at].Value) > 253:
			return reference
		case c.Env[at].ValueFrom == nil:
			return c.Env[at].Value
		case c.Env[at].ValueFrom.FieldRef != nil && c.Env[at].ValueFrom.FieldRef.FieldPath == "metadata.namespace":
			return c.namespace
		}
		return reference
	})
}

// client is a program that resolves names, as far as an image's name tells.
type client struct {
	kind    resolver.Client
	version *version.Version
	// guessed is true if the image is not the program's own.
	guessed bool
}

// image gives the last part of the repository, and the tag.
func (c container) image() (name, tag string) {
	reference, _, _ := strings.Cut(c.Image, "@")
	name, tag, _ = strings.Cut(path.Base(reference), ":")
	return name, tag
}

var muslImage = regexp.MustCompile(`alpine|musl|^curlimages/curl|/netshoot`)

// libc stands for the application too. Go's resolver searches as glibc does.
func (c container) libc() client {
	if muslImage.MatchString(c.Image) {
		return client{kind: resolver.Musl, guessed: true}
	}
	return client{kind: resolver.Glibc, guessed: true}
}

var hasBIND = regexp.MustCompile(`bind-tools|dnsutils|netshoot|multitool`)

// nslookup is BIND's unless the image most likely has BusyBox's. BIND's finds the most, so it raises no false alarm.
func (c container) nslookup() client {
	name, tag := c.image()
	release, _ := version.ParseGeneric(tag)
	before := func(major, minor uint) bool {
		return release != nil && release.LessThan(version.MajorMinor(major, minor))
	}
	switch busyBox := strings.HasSuffix(name, "busybox"); {
	// Alpine took up BusyBox's own resolver in 3.11.
	case busyBox && before(1, 29), name == "alpine" && before(3, 11):
		return client{kind: resolver.BusyBox128}
	case busyBox:
		return client{kind: resolver.BusyBox, version: release}
	case c.libc().kind == resolver.Musl && !hasBIND.MatchString(c.Image+strings.Join(slices.Concat(c.Command, c.Args), " ")):
		return client{kind: resolver.BusyBox, guessed: true}
	}
	return client{kind: resolver.Nslookup, guessed: true}
}
