package driverfile

import (
	"cmp"
	"os"
	"path/filepath"

	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podproof/podproof/framework/input/document"
)

// ClassToCreate returns the class for podproof to name and create, or nil if the file gives none.
// Call it only when no existing class is named: it may read a second file.
func (d Driver) ClassToCreate() (*storagev1.StorageClass, error) {
	if d.readClassFile == nil {
		return d.class.DeepCopy(), nil
	}
	return d.readClassFile()
}

func readClassFile(name, folder string, at document.Place) (*storagev1.StorageClass, error) {
	doc, err := readNamedFile(name, folder, "StorageClass", "name an existing class with --storage-class", at)
	if err != nil {
		return nil, err
	}
	return readClass(doc)
}

// readNamedFile looks in the driver file's folder, and then from the working directory, which stands for e2e.test's --repo-root.
func readNamedFile(name, folder, kind, otherWay string, at document.Place) (document.Node, error) {
	paths := []string{name}
	if !filepath.IsAbs(name) {
		paths = []string{filepath.Join(folder, name), name}
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		// Abs keeps a file named "-" from meaning standard input.
		path, _ = filepath.Abs(path)
		documents, err := document.Read(path, nil, limits)
		if err != nil {
			return document.Node{}, err
		}
		if len(documents) != 1 {
			return document.Node{}, at.Errorf("names %q, which must hold one %s and holds %d documents", name, kind, len(documents))
		}
		return documents[0], nil
	}
	return document.Node{}, at.Errorf("names %q, which is no file here; correct it, or %s", name, otherWay)
}

// readClass drops the object's metadata, which could make the copy the cluster's default class.
func readClass(doc document.Node) (*storagev1.StorageClass, error) {
	top := doc.Top()
	if kind, found := doc.Field("kind"); !found || kind.Value != "StorageClass" {
		return nil, top.Key("kind").Errorf("must be StorageClass; podproof's own keys need no kind, and a PersistentVolume goes under persistentVolume")
	}
	class, err := document.Strict[*storagev1.StorageClass](doc)
	if err != nil {
		return nil, err
	}
	if class.Provisioner == "" {
		return nil, top.Key("provisioner").Errorf("is missing")
	}
	var binding, reclaim error
	if mode := class.VolumeBindingMode; mode != nil {
		binding = document.OneOf(top.Key("volumeBindingMode"), *mode, storagev1.VolumeBindingImmediate, storagev1.VolumeBindingWaitForFirstConsumer)
	}
	if policy := class.ReclaimPolicy; policy != nil {
		reclaim = document.OneOf(top.Key("reclaimPolicy"), *policy, "Delete", "Retain")
	}
	class.TypeMeta, class.ObjectMeta = metav1.TypeMeta{}, metav1.ObjectMeta{}
	return class, cmp.Or(binding, reclaim)
}
