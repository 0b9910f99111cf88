package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/internal/explain"
	"github.com/podproof/podproof/internal/explain/finding"
	"github.com/podproof/podproof/internal/explain/objects"
)

type explainFlags struct {
	options             explain.Options
	files               []string
	chart               chart.Options
	kubeconfig, context string
	results             string
	count               int
	output              format
	verbose             bool
	failOn              finding.Severity
}

func addExplainFlags(flags *pflag.FlagSet) *explainFlags {
	f := &explainFlags{output: formatText}
	flags.SortFlags = false
	flags.StringVarP(&f.options.Namespace, "namespace", "n", "", "the `NAMESPACE` to look in; with -f, also that of objects that name none")
	flags.BoolVarP(&f.options.ExposedOnly, "all-namespaces", "A", false, "check every workload, and list only those that need attention")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` (default $KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&f.context, "context", "", "the `NAME` of its context")
	flags.StringArrayVarP(&f.files, "filename", "f", nil, "read the file, chart, kustomization or folder at this `PATH` in place of a cluster, - for standard input; repeatable")
	addChartFlags(flags, &f.chart)
	flags.Func("provisioner", "the `NAME` of the provisioner, or of one of its usual classes, for claims whose class is not at hand", f.setClass)
	flags.Func("kubelet-version", "the `VERSION` of the nodes, such as 1.34 (default that of the Node objects)", setVersion(&f.options.Kubelet))
	flags.StringSliceVar(&f.options.MountGroup, "mount-group", nil, "a CSI `DRIVER` that has VOLUME_MOUNT_GROUP; repeatable")
	flags.Func("if-policy", "show what would change under this fsGroupPolicy, written `DRIVER=POLICY`; repeatable", f.addPolicy)
	flags.Func("if-kubelet-version", "show what would change if the nodes ran this `VERSION`", setVersion(&f.options.Upgrade.Kubelet))
	flags.StringVar(&f.results, "results", "", "estimate a walk's time from the measurements in this results `FILE`")
	flags.IntVar(&f.count, "files", 0, "the number `N` of files to estimate for")
	flags.Var(oneOf(&f.failOn, finding.Error, finding.Warning), "fail-on", "exit 1 if a finding is this bad or worse")
	flags.BoolVarP(&f.verbose, "verbose", "v", false, "add the reasoning on each volume")
	flags.VarP(oneOf(&f.output, formatText, formatJSON, formatSARIF), "output", "o", "format of the standard output")
	return f
}

func addChartFlags(flags *pflag.FlagSet, options *chart.Options) {
	flags.StringArrayVar(&options.ValuesFiles, "values", nil, "a `FILE` of values for the charts; repeatable")
	flags.StringArrayVar(&options.Set, "set", nil, "a value for the charts, as `KEY=VALUE`; repeatable")
	flags.StringVar(&options.Release, "release", "", "the `NAME` of the charts' release (default the chart's)")
}

func setVersion(to **version.Version) func(string) error {
	return func(word string) (err error) {
		if *to, err = version.ParseGeneric(strings.TrimSpace(word)); err != nil || (*to).Major() != 1 {
			return errors.New("write it as 1.34 or v1.34.3")
		}
		return nil
	}
}

func (f *explainFlags) setClass(name string) error {
	provisioner := provisioners.OfClass(name)
	if !provisioner.Known() {
		provisioner = provisioners.Named(name)
		if !provisioner.Known() {
			known := lists.Map(provisioners.All(), func(p provisioners.Provisioner) string { return p.Name })
			return fmt.Errorf("it must be one of %s; for another, add its StorageClass and CSIDriver with -f", strings.Join(known, ", "))
		}
		// An installer may have given it a prefix.
		provisioner.Name = name
	}
	f.options.Class = provisioner.Class(name)
	return nil
}

func (f *explainFlags) addPolicy(pair string) error {
	var policy storagev1.FSGroupPolicy
	policies := oneOf(&policy, storagev1.FileFSGroupPolicy, storagev1.NoneFSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	driver, word, _ := strings.Cut(pair, "=")
	if driver == "" || policies.Set(word) != nil {
		return fmt.Errorf("write DRIVER=%s", policies.Type())
	}
	if f.options.Upgrade.Policies == nil {
		f.options.Upgrade.Policies = map[string]storagev1.FSGroupPolicy{}
	}
	f.options.Upgrade.Policies[driver] = policy
	return nil
}

// complete adds the targets, and refuses flags that contradict each other.
func (f *explainFlags) complete(args []string) (err error) {
	if f.options.Targets, err = objects.ParseTargets(args); err != nil {
		return err
	}
	named, all, fromFiles, namespace := len(args) > 0, f.options.ExposedOnly, len(f.files) > 0, f.options.Namespace
	paths := slices.Concat(f.files, f.chart.ValuesFiles)
	switch stdin := slices.Index(paths, document.Stdin); {
	case !named && !all && !fromFiles:
		return errors.New("name a pod or workload, such as deploy/web; or give -A for all of them, or -f PATH")
	case all && (named || namespace != ""):
		return errors.New("-A covers every workload in every namespace, so it takes no name and no -n")
	case fromFiles && cmp.Or(f.kubeconfig, f.context) != "":
		return errors.New("-f reads no cluster, so it takes no --kubeconfig and no --context")
	case !fromFiles && f.chart.Customized():
		return errors.New("--values, --set and --release are for a chart, which -f names")
	case stdin >= 0 && slices.Contains(paths[stdin+1:], document.Stdin):
		return errors.New("standard input can be read only once")
	case namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0:
		return fmt.Errorf("%q cannot be the name of a namespace", namespace)
	case f.count < 0, f.results != "" && f.count == 0:
		return errors.New("an estimate needs --files N, the number of files in the volume, above 0")
	case f.results == "" && f.count > 0:
		return errors.New("--files needs --results FILE: explain estimates only from your own measurements, which `podproof run --suite scale` makes")
	}
	return nil
}
