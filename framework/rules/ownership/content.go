package ownership

import (
	"cmp"
	"path"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"github.com/podproof/podproof/framework/rules"
)

// Generation stands in a Tree for the directory, named after the time, in which the kubelet keeps a volume's content.
const Generation = "..timestamp"

// OpenMode is that of an emptyDir which names none.
const OpenMode Mode = 0o777

// NewEmptyDir is an emptyDir before any walk.
func NewEmptyDir(inMemory bool, mode Mode) Tree {
	root := Entry{Kind: Directory, Mode: mode}
	if inMemory {
		root.Mode = OpenMode | Sticky
	}
	return Tree{Root: root}
}

// Item is one file of a volume that holds content.
type Item struct {
	Path string
	// Mode is the item's own mode, or else the volume's defaultMode.
	Mode Mode
	// User is the item's own, or else the volume's defaultUser, if either is set.
	User *int64
	// Token marks a service account token, a trust bundle or a pod certificate.
	Token bool
}

// Project predicts a volume that holds content, both when it is first written and after each update.
func Project(kubelet *version.Version, pod Pod, plugin Plugin, items []Item) Result {
	result := Result{Tree: NewEmptyDir(plugin != ConfigMap, OpenMode), Rules: []rules.Rule{NoFSGroup}}
	if pod.FSGroup != nil {
		result.Rules = []rules.Rule{ContentWalked}
		// The root is an emptyDir of its own, and so gets the writable mask.
		result.Tree = Walked(result.Tree, *pod.FSGroup)
		if pod.ChangePolicy == corev1.FSGroupChangeOnRootMismatch {
			result.note(ChangePolicyMoot)
		}
	}
	add := func(name string, entry Entry) {
		if pod.FSGroup != nil {
			entry = contentMask.apply(entry, *pod.FSGroup)
		}
		result.Tree[name] = entry
	}
	directory, link := Entry{Kind: Directory, Mode: 0o755}, Entry{Kind: Symlink, Mode: 0o777}
	add(Generation, directory)
	add("..data", link)
	for _, item := range items {
		file, owner := Entry{Kind: File, Mode: item.Mode}, item.User
		if owner != nil {
			result.note(VolumeUser)
		}
		if item.Token {
			result.note(TokenOwner)
			if owner = cmp.Or(owner, pod.RunAsUser); owner != nil || pod.FSGroup != nil {
				file.Mode = 0o600
			}
		}
		file.UID = ptr.Deref(owner, 0)
		add(path.Join(Generation, item.Path), file)
		top := item.Path
		for path.Dir(top) != Root {
			top = path.Dir(top)
			add(path.Join(Generation, top), directory)
		}
		visible := link
		// Kubernetes pull request 137332. Where a token shares a directory with other items, the kubelet's order decides.
		if tokenLinkSince.Compare(kubelet) <= 0 {
			visible.UID = file.UID
		}
		add(top, visible)
	}
	return result
}
