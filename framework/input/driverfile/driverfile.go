// Package driverfile reads what a vendor says of a driver: podproof's own keys, and the test-driver files of
// Kubernetes' external storage e2e. docs/vendors.md describes the format.
package driverfile

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v4"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/input/document"
	"github.com/podproof/podproof/framework/selection"
	"github.com/podproof/podproof/framework/storage"
)

var limits = document.Limits{Bytes: 1 << 20, Depth: 32, Values: 50_000}

// Driver is what a file states. A zero field was not stated, and the zero Driver stands for no file.
type Driver struct {
	// Subject has no NewClass: see ClassToCreate.
	storage.Subject
	// Name is only a hint, since e2e files often hold a display name.
	Name          string
	NodeName      string
	NodeSelector  map[string]string
	Timeouts      cluster.Timeouts
	KnownFailures []KnownFailure
	// Notes say what the file holds to no effect, one line each.
	Notes []string

	class *storagev1.StorageClass
	// readClassFile waits until the class is needed, because e2e files often name a path of their own CI.
	readClassFile func() (*storagev1.StorageClass, error)
}

// KnownFailure is a case, or a glob of cases, that the vendor expects to fail.
type KnownFailure struct {
	ID, Reason string
	// Place is "file:line".
	Place string
}

// file is every key of a driver file.
type file struct {
	ownKeys
	e2eKeys
}

// Read reads the file at the path, or standard input for "-". Every error is a fault in the file, and names its place.
func Read(path string) (Driver, error) {
	documents, err := document.Read(path, os.Stdin, limits)
	if err != nil {
		return Driver{}, err
	}
	if len(documents) == 0 {
		return Driver{}, document.Error{File: document.Name(path), Problem: "it says nothing of a driver"}
	}
	var driver Driver
	// The documents count as one mapping, so a key that two of them set differently is refused.
	keys := document.Node{Node: &yaml.Node{Kind: yaml.MappingNode, Line: documents[0].Line}, File: documents[0].File}
	for _, doc := range documents {
		switch _, isObject := doc.Field("kind"); {
		case !doc.IsMapping():
			return Driver{}, doc.Errorf("a driver file holds keys with values, such as `size: 1Gi`")
		case !isObject:
			keys.Content = append(keys.Content, doc.Content...)
		case driver.class != nil:
			return Driver{}, doc.Errorf("a driver file holds at most one Kubernetes object, its StorageClass")
		default:
			if driver.class, err = readClass(doc); err != nil {
				return Driver{}, err
			}
		}
	}
	stated, err := document.Strict[file](keys)
	if err := cmp.Or(keys.CheckSchemaVersion(schemaVersion), err); err != nil {
		return Driver{}, err
	}
	if err := cmp.Or(stated.e2eKeys.apply(&driver, keys.Top(), filepath.Dir(path)), stated.ownKeys.apply(&driver, keys.Top())); err != nil {
		return Driver{}, err
	}
	return driver, nil
}

// KnownFailure gives the reason of the first entry that matches the case.
func (d Driver) KnownFailure(id string) (reason string, ok bool) {
	for _, known := range d.KnownFailures {
		if selection.Globs(known.ID).MatchString(id) {
			return known.Reason, true
		}
	}
	return "", false
}

// CheckKnownFailures refuses an entry that matches none of the ids.
func (d Driver) CheckKnownFailures(ids []string) error {
	for _, known := range d.KnownFailures {
		if !slices.ContainsFunc(ids, selection.Globs(known.ID).MatchString) {
			return fmt.Errorf("%s: knownFailures: no case matches %q; %s", known.Place, known.ID, document.Suggest(known.ID, ids))
		}
	}
	return nil
}
