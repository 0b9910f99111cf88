package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/e2e-framework/klient/k8s"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/sweep"
	"github.com/podproof/podproof/framework/timeouts"
)

// Operation is something that a driver may do to a volume in the course of its life.
// Its value is also its key in a driver file.
type Operation string

// The operations.
const (
	Clone Operation = "clone"
	// Snapshot takes one, and restores it into a new volume.
	Snapshot  Operation = "snapshot"
	Expansion Operation = "expansion"
)

// Operations lists them all.
func Operations() []Operation { return []Operation{Clone, Snapshot, Expansion} }

// Copies reports whether the operation makes a second volume.
func (o Operation) Copies() bool { return o == Clone || o == Snapshot }

// NotOfferedError says that nothing declares an operation, and how to declare it.
type NotOfferedError string

func (e NotOfferedError) Error() string { return string(e) }

// SnapshotClass is the VolumeSnapshotClass that a run uses.
type SnapshotClass struct {
	Name string
	// New is true for one that the run creates.
	New bool
	// Retains is true for the deletionPolicy Retain.
	Retains bool
}

// readOperations finds out which operations can be tried. Nothing that it meets stops the other cases.
func (s *Storage) readOperations(ctx context.Context, f *Findings) error {
	f.Obstacles = map[Operation]error{}
	for _, op := range Operations() {
		declared, stated := s.options.Subject.Offers[op]
		switch {
		case f.class == nil:
			f.Obstacles[op] = NotOfferedError("only a volume of a storage class can be cloned, restored or expanded")
		case stated && !declared:
			f.Obstacles[op] = NotOfferedError(fmt.Sprintf("the driver file does not declare it; to test it, say `%s: true` there", op))
		case op == Clone && !declared:
			f.Obstacles[op] = NotOfferedError("a cluster does not show whether a driver can clone; if yours can, say `clone: true` in the file for --driver")
		case op == Snapshot:
			f.Obstacles[op] = s.chooseSnapshotClass(ctx, f)
		case op == Expansion:
			f.Obstacles[op] = s.checkExpansion(f)
		}
	}
	return nil
}

func (s *Storage) checkExpansion(f *Findings) error {
	declared := s.options.Subject.Offers[Expansion]
	if declared && s.options.Subject.Class == "" {
		// The e2e's files leave this to the test that creates the class.
		f.class.AllowVolumeExpansion = cmp.Or(f.class.AllowVolumeExpansion, new(true))
	}
	switch {
	case !ptr.Deref(f.class.AllowVolumeExpansion, false):
		return NotOfferedError("the class does not allow expansion; test one that has allowVolumeExpansion: true")
	case f.Driver.NotCSI && !declared:
		// Charts set the field for provisioners that have no resizer.
		return NotOfferedError("the class allows expansion, but its provisioner is no CSI driver; if it does expand volumes, say `expansion: true` in the file for --driver")
	}
	return nil
}

const defaultSnapshotClass = "snapshot.storage.kubernetes.io/is-default-class"

// chooseSnapshotClass takes the first of: the one that is named, a new one with the file's parameters, the driver's
// own in the cluster, and, for a driver that declares snapshots, a new one without parameters.
func (s *Storage) chooseSnapshotClass(ctx context.Context, f *Findings) error {
	subject := s.options.Subject
	declared := subject.Offers[Snapshot]
	// Another run's class may go at any moment.
	list, err := s.cluster.Dynamic.Resource(sweep.SnapshotClasses).List(ctx, metav1.ListOptions{LabelSelector: "!" + cluster.RunLabel})
	if err != nil {
		why := fmt.Sprintf("the VolumeSnapshotClasses cannot be listed: %v", err)
		if apierrors.IsNotFound(err) {
			why = "the cluster has no VolumeSnapshot API; install its CRDs, the snapshot controller and a VolumeSnapshotClass"
		} else if apierrors.IsForbidden(err) {
			why = "the account may not list VolumeSnapshotClasses; deploy/rbac.yaml grants that"
		}
		if declared {
			return cluster.UnavailableError(why)
		}
		return NotOfferedError(why)
	}
	classes := slices.DeleteFunc(list.Items, func(class unstructured.Unstructured) bool {
		return class.Object["driver"] != f.Driver.Name || subject.SnapshotClass != "" && class.GetName() != subject.SnapshotClass
	})
	switch {
	case subject.SnapshotClass != "" && len(classes) == 0:
		return cluster.UnavailableError(fmt.Sprintf("driver %s has no VolumeSnapshotClass %q; name one with snapshotClass in the driver file", f.Driver.Name, subject.SnapshotClass))
	case subject.SnapshotClass == "" && declared && (len(subject.SnapshotParameters) > 0 || len(classes) == 0):
		s.cluster.Conceal(subject.SnapshotParameters)
		f.SnapshotClass = SnapshotClass{Name: s.cluster.Name("snapshots"), New: true}
		return nil
	case len(classes) == 0:
		return NotOfferedError("the driver has no VolumeSnapshotClass; create one, or say `snapshot: true` in the file for --driver")
	}
	chosen := classes[max(0, slices.IndexFunc(classes, func(class unstructured.Unstructured) bool {
		return class.GetAnnotations()[defaultSnapshotClass] == "true"
	}))]
	parameters, _, _ := unstructured.NestedStringMap(chosen.Object, "parameters") // The CRD allows only strings.
	s.cluster.Conceal(parameters)
	f.SnapshotClass = SnapshotClass{Name: chosen.GetName(), Retains: chosen.Object["deletionPolicy"] == "Retain"}
	return nil
}

const operationInterval = 250 * time.Millisecond

// awaitOperation waits for the controller that acts on the object. A class can allow what no controller serves,
// so unless the driver file declares the operation, the wait ends early if none has begun.
func (s *Storage) awaitOperation(ctx context.Context, op Operation, object k8s.Object, progress func(context.Context) (begun, done bool, err error)) error {
	asked, timeout, taken := time.Now(), s.cluster.Timeouts().Provision, s.options.Subject.Offers[op]
	err := wait.PollUntilContextTimeout(ctx, operationInterval, timeout, true, func(context.Context) (bool, error) {
		begun, done, err := progress(ctx)
		if taken = taken || begun || done; !taken && err == nil && time.Since(asked) > min(timeouts.TakeUp, timeout/2) {
			err = NotOfferedError(fmt.Sprintf("no controller took up the %s, although a class allows it; to wait longer, say `%[1]s: true` in the file for --driver", op))
		}
		return done, err
	})
	if _, notOffered := errors.AsType[NotOfferedError](err); err == nil || notOffered {
		return err
	}
	if wait.Interrupted(err) {
		err = cmp.Or(context.Cause(ctx), fmt.Errorf("gave up after %s", timeout))
	}
	return fmt.Errorf("wait for the %s of claim %s: %w (%s)", op, object.GetName(), err, strings.Join(s.cluster.EventLines(ctx, object), "; "))
}
