package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/podproof/podproof/framework/cases"
	"github.com/podproof/podproof/framework/inert"
	"github.com/podproof/podproof/framework/input/casefile"
	"github.com/podproof/podproof/framework/input/chart"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/input/driverfile"
	"github.com/podproof/podproof/framework/lists"
	"github.com/podproof/podproof/framework/results"
	"github.com/podproof/podproof/framework/storage"
	"github.com/podproof/podproof/internal/testbed/install"
	"github.com/podproof/podproof/suites"
	"github.com/podproof/podproof/suites/scale"
)

// Request is what the user asks to have tested. Every error of its methods is a fault in the input.
type Request struct {
	// Builtin gives the suites for podproof's own cluster and drivers. CaseFiles take the place of their cases.
	Builtin   func(scale.Options) []cases.Suite
	CaseFiles []string
	Selection results.Selection
	Ladder    scale.Options
	// BudgetAsked is true if the ladder's budget is not the default.
	BudgetAsked bool

	// Subject holds what flags say of a driver under test, and DriverFile the rest. Manifests and Archives install it.
	Subject             storage.Subject
	DriverFile          string
	Manifests, Archives []string
	// Chart applies to each chart among the Manifests.
	Chart chart.Options

	// Note is told what the files hold to no effect.
	Note func(string)
}

// NamesDriver reports whether a driver is under test.
func (r *Request) NamesDriver() bool {
	return r.Subject.Class != "" || r.DriverFile != "" || len(r.Manifests) > 0
}

// Suites gives the built-in suites, or those of the case files.
func (r *Request) Suites() ([]cases.Suite, error) {
	if err := r.Ladder.Validate(); err != nil {
		return nil, err
	}
	if len(r.CaseFiles) == 0 {
		return r.Builtin(r.Ladder), nil
	}
	return casefile.Read(r.CaseFiles, os.Stdin, r.Builtin(r.Ladder), r.Note)
}

// Plan selects from the cases that concern the cluster and the driver, and adds to the options what the request says of both.
func (r *Request) Plan(ctx context.Context, o *Options) (*suites.Plan, error) {
	if len(o.Versions) > 1 && slices.Contains(slices.Concat(r.CaseFiles, r.Manifests, r.Chart.ValuesFiles, []string{r.DriverFile}), document.Stdin) {
		return nil, errors.New("each version of --k8s reads its input anew, so name a file in place of -")
	}
	file, err := r.readDriver(ctx, o)
	if err != nil {
		return nil, err
	}
	r.fitTarget(o)
	offered, err := r.Suites()
	if err != nil {
		return nil, err
	}
	plan, err := suites.Select(offered, r.Selection)
	if err == nil && len(r.CaseFiles) > 0 {
		// The results then say that only these were asked for, and diff misses no built-in case.
		plan, err = suites.Select(offered, results.Selection{Focus: idsOf(plan.Cases())})
	}
	if err != nil {
		return nil, err
	}
	if plan.Has(cases.LabelTimed) {
		o.Files = slices.Max(r.Ladder.Files)
	}
	var ids []string
	for _, suite := range offered {
		ids = append(ids, idsOf(suite.Cases())...)
	}
	for _, id := range ids {
		if reason, known := file.KnownFailure(id); known {
			plan.ExpectFailure(id, reason)
		}
	}
	return plan, file.CheckKnownFailures(ids)
}

func idsOf(infos []cases.Info) []string {
	return lists.Map(infos, func(info cases.Info) string { return info.ID })
}

// fitTarget gives someone else's driver or cluster the suites that concern it, and by default a short ladder.
func (r *Request) fitTarget(o *Options) {
	switch {
	case o.Subject != nil:
		r.Builtin = func(ladder scale.Options) []cases.Suite { return suites.ForDriver(o.Subject, ladder) }
	case o.Existing != nil:
		r.Builtin = func(ladder scale.Options) []cases.Suite { return suites.ForCluster(o.Existing.Cluster, ladder) }
	default:
		return
	}
	if small := scale.SmallOptions(); !r.Ladder.FilesAsked {
		r.Ladder.Files = small.Files
		if !r.BudgetAsked {
			r.Ladder.Budget = small.Budget
		}
	}
}

// readDriver sets the options' Subject if a driver is named.
func (r *Request) readDriver(ctx context.Context, o *Options) (file driverfile.Driver, err error) {
	if !r.NamesDriver() {
		return file, nil
	}
	if r.DriverFile != "" {
		if file, err = driverfile.Read(r.DriverFile); err != nil {
			return file, err
		}
	}
	var installed []string
	if len(r.Manifests)+len(r.Archives) > 0 {
		// Without --k8s there is no version, and a chart is rendered for the newest.
		r.Chart.Kubernetes, _ = version.ParseGeneric(o.Kubernetes)
		if o.Install, err = install.Read(ctx, r.Manifests, r.Archives, r.Chart); err != nil {
			return file, err
		}
		installed = o.Install.Classes()
	}
	for _, note := range file.Notes {
		r.Note(inert.Line(note))
	}
	subject := file.Subject
	subject.Class, subject.MaxVolumes, subject.VolumesPerPod = cmp.Or(r.Subject.Class, file.Class), r.Subject.MaxVolumes, r.Subject.VolumesPerPod
	subject.KeepFailed = r.Subject.KeepFailed
	o.Subject, o.Timeouts = &subject, file.Timeouts
	if o.Existing != nil {
		selector := labels.Merge(file.NodeSelector, nil)
		if file.NodeName != "" {
			selector[corev1.LabelHostname] = file.NodeName
		}
		o.Existing.Cluster.NodeSelector = labels.Merge(selector, o.Existing.Cluster.NodeSelector)
	}
	return file, chooseClass(o.Subject, file, installed)
}

// chooseClass takes the first of: the flag, the driver file's existing class, its class to create, and the manifests' only one.
func chooseClass(s *storage.Subject, file driverfile.Driver, installed []string) (err error) {
	if s.Class != "" {
		return nil
	}
	if s.NewClass, err = file.ClassToCreate(); err != nil || s.NewClass != nil {
		return err
	}
	switch {
	case len(installed) == 1:
		s.Class = installed[0]
	case len(installed) > 1:
		return fmt.Errorf("the manifests hold several classes; --storage-class takes one of: %s", strings.Join(slices.Sorted(slices.Values(installed)), ", "))
	case s.HandMade == nil && (len(s.Inline) == 0 || file.Name == ""):
		return errors.New("nothing names a class to test; pass --storage-class")
	case s.HandMade == nil:
		for i := range s.Inline {
			s.Inline[i].Driver = file.Name
		}
	}
	return nil
}
