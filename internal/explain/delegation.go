package explain

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/rules/ownership"
	"github.com/podproof/podproof/framework/rules/provisioners"
	"github.com/podproof/podproof/internal/explain/finding"
)

func (e *explainer) hasMountGroup(driver string) bool {
	return provisioners.Named(driver).TakesGroup() || slices.Contains(e.MountGroup, driver)
}

// driverWalks reports whether the driver, given a group, walks the volume itself in NodeStageVolume.
func (b *backing) driverWalks() bool {
	protocol := ownership.Attribute(b.attributes, "protocol")
	// Its controller turns this parameter of a class into the PV's protocol.
	if b.driver == provisioners.AzureFile && b.pv == nil && ownership.Attribute(b.attributes, "fsType") == "nfs" {
		protocol = "nfs"
	}
	return provisioners.Named(b.driver).Walks(protocol) && ownership.Attribute(b.attributes, provisioners.WalkPolicy) != "None"
}

// walkedByDriver returns the first backing that its driver walks, or nil.
func (v Volume) walkedByDriver() *backing {
	at := slices.IndexFunc(v.backings, func(b backing) bool { return b.driverWalks() })
	if at < 0 || v.Action != ownership.Delegated {
		return nil
	}
	return &v.backings[at]
}

func (b *backing) walksAlways() bool {
	return ownership.Attribute(b.attributes, provisioners.WalkPolicy) == string(corev1.FSGroupChangeAlways)
}

func describeDriverWalk(b *backing) string {
	when := "unless the root has the group, setgid and all of 0770"
	if b.walksAlways() {
		when = "every time"
	}
	return fmt.Sprintf("The driver is handed the group, and walks an NFS volume itself when it stages it on a node, %s. "+
		"The volume attribute %s decides that; the pod's setting of that name has no effect.", when, provisioners.WalkPolicy)
}

func (e *explainer) driverWalkChanges(s subject, v *Volume) []finding.Change {
	change := finding.Change{
		What: "If even one walk is too long, or it comes back, set the volume attribute fsGroupChangePolicy to None.",
		Risk: "No file is given the group any more, so the files must be open to the pod as they are.",
	}
	if v.walkedByDriver().walksAlways() {
		change = finding.Change{What: "Set the volume attribute fsGroupChangePolicy to OnRootMismatch.", Risk: onRootMismatchRisk}
	}
	return []finding.Change{e.changeAttribute(s, v, (*backing).driverWalks, change)}
}

// driverWalkFailure is in the error of an Azure driver whose walk broke off.
const driverWalkFailure = "SetVolumeOwnership with volume"

// outlasted reports whether a call to the driver ran out of time, or found the last such call still at work.
func outlasted(event *corev1.Event) bool {
	return strings.Contains(event.Message, "DeadlineExceeded") || strings.Contains(event.Message, "context deadline exceeded") ||
		strings.Contains(event.Message, "code = Aborted")
}

// mayBeDriversWalk reports whether a FailedMount event about the volume can come from a walk by its driver.
func (v Volume) mayBeDriversWalk(event *corev1.Event) bool {
	unknownDriver := v.Action == ownership.Delegated && !provisioners.Named(v.backings[0].driver).TakesGroup()
	return (outlasted(event) || strings.Contains(event.Message, driverWalkFailure)) &&
		(v.walkedByDriver() != nil || unknownDriver || v.Action == ownership.Unknown) &&
		// Without its claim, a volume has no name to be found by.
		(v.isIn(event) || v.backings[0].directory == "" && directoryIn(event) != "")
}

// driverWalk goes by timeouts, since a driver sends no event for its walk.
func (p podState) driverWalk(volumes []Volume) *Diagnosis {
	for _, v := range volumes {
		event := p.current(func(event *corev1.Event) bool { return event.Reason == eventFailedMount && v.isIn(event) })
		if v.walkedByDriver() == nil || event == nil || !v.mayBeDriversWalk(event) {
			continue
		}
		d := &Diagnosis{Verdict: FSGroup, Cause: CauseDriverWalk, Evidence: []string{p.quote(event)}, Detail: fmt.Sprintf(
			"The driver walks volume %s while it stages it, and the kubelet's calls time out meanwhile. Let it finish. "+
				`To be sure, look for "set gid of volume" in the driver's log on node %s.`, v.Name, p.pod.Spec.NodeName)}
		if !outlasted(event) {
			d.Cause, d.Detail = CauseWalkFails, fmt.Sprintf("The driver's own walk of volume %s breaks off.", v.Name)
		}
		return p.besides(d, volumes)
	}
	return nil
}
