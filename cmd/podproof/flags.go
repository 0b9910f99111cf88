package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/internal/runner"
	"github.com/podproof/podproof/internal/testbed"
	"github.com/podproof/podproof/internal/testbed/images"
	"github.com/podproof/podproof/internal/testbed/lab"
)

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func oneOf[T ~string](value *T, allowed ...T) choice[T] { return choice[T]{value, allowed} }

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return join(c.allowed, "|") }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.allowed, T(word)) {
		return fmt.Errorf("it must be one of %s", join(c.allowed, ", "))
	}
	*c.value = T(word)
	return nil
}

func (c choice[T]) words() []string { return strings.Split(c.Type(), "|") }

func join[T ~string](words []T, separator string) string {
	return strings.Join(lists.Map(words, func(word T) string { return string(word) }), separator)
}

func addImagePathFlag(flags *pflag.FlagSet, path *testbed.ImagePath) {
	flags.Var(oneOf(path, testbed.ImagesAuto, testbed.ImagesRegistry, testbed.ImagesLocal), "images",
		"pull images from registries, or build them from packages (default $"+testbed.ImagesVariable+", or auto)")
}

func addImageFlags(flags *pflag.FlagSet, options *testbed.Options) {
	options.Overrides = overrides{}
	addImagePathFlag(flags, &options.Images)
	flags.Var(overrides(options.Overrides), "image", "the image for one role; repeatable")
	// The prefix is checked later, since pflag would quote one that holds a login.
	flags.StringVar(&options.Registry, "registry", "", "pull each stock image from under this `PREFIX`, in place of its own registry")
}

func addEmulationFlag(flags *pflag.FlagSet, emulation *testbed.Emulation) {
	*emulation = testbed.EmulationAuto
	flags.Var(oneOf(emulation, testbed.EmulationAuto, testbed.EmulationOff, testbed.EmulationWithServer), "emulated-node",
		"in a lab that cannot mount NFS: run NFS clients on an emulated worker, do not, or run the server there too")
}

func addVersionFlags(flags *pflag.FlagSet, options *runner.Options) {
	known := images.Minors()
	flags.Var((*minors)(&options.Versions), "k8s", fmt.Sprintf("versions of Kubernetes, from %s to %s; several go into DIR/<minor> (default %[2]s, and %s in the lab)",
		known[0], known[len(known)-1], lab.DefaultMinor))
	flags.StringVar(&options.Binaries, "k8s-binaries", "", "run the Kubernetes whose programs are in this `DIR`, in the lab")
	flags.StringVar(&options.KindConfig, "kind-config", "", "a kind config `FILE`, single-node, multi-node, dual-stack or ipv6 (default what the cases need)")
}

// minors is a list of versions of Kubernetes.
type minors []string

func (m *minors) String() string { return strings.Join(*m, ",") }
func (m *minors) Type() string   { return "MINOR,..." }

func (m *minors) Set(list string) error {
	for word := range strings.SplitSeq(list, ",") {
		minor, err := parseMinor(word)
		if err != nil {
			return fmt.Errorf("there is no version %q: %w; --image node= or --k8s-binaries takes any other", word, err)
		}
		if !slices.Contains(*m, minor) {
			*m = append(*m, minor)
		}
	}
	return nil
}

func addKubernetesFlag(flags *pflag.FlagSet, minor *string) {
	flags.Func("k8s", "`MINOR` version of Kubernetes (default the newest)", func(word string) (err error) {
		*minor, err = parseMinor(word)
		return err
	})
}

func parseMinor(word string) (minor string, err error) {
	err = oneOf(&minor, images.Minors()...).Set(strings.TrimPrefix(strings.TrimSpace(word), "v"))
	return minor, err
}

// refuseEmptyFlags keeps an unset shell variable from turning a command into quite another.
func refuseEmptyFlags(command *cobra.Command, _ []string) (err error) {
	command.Flags().Visit(func(flag *pflag.Flag) {
		if flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = fmt.Errorf("--%s is empty", flag.Name)
		}
	})
	return err
}

// overrides is the repeatable --image ROLE=REF_OR_ARCHIVE.
type overrides map[cluster.Role]string

func (o overrides) String() string { return "" }
func (o overrides) Type() string   { return "ROLE=REF_OR_ARCHIVE" }

func (o overrides) Set(pair string) error {
	word, source, _ := strings.Cut(pair, "=")
	role := cluster.Role(word)
	switch {
	case !slices.Contains(cluster.Roles(), role):
		return fmt.Errorf("there is no role %q; the roles are %s", word, join(cluster.Roles(), ", "))
	case source == "":
		return fmt.Errorf("write %s=REFERENCE or %[1]s=ARCHIVE", role)
	case o[role] != "":
		return fmt.Errorf("role %s is given twice", role)
	}
	o[role] = source
	return nil
}
