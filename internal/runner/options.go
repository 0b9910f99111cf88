package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/helper/labdriver"
	"github.com/podproof/podproof/internal/testbed"
	"github.com/podproof/podproof/internal/testbed/cache"
	"github.com/podproof/podproof/internal/testbed/images"
)

// Options are a run's flags, but for those that select its cases.
type Options struct {
	testbed.Options
	// Versions are the minor versions of Kubernetes. Each of several has its results in OutDir/<minor>.
	Versions []string
	// Strict makes a run in which a selected case did not run a broken one.
	Strict bool
	// Baseline, if set, holds the finished run against an earlier one.
	Baseline *Baseline
	// Console, if it is on a terminal, shows a live line in place of the messages that say how far the run is.
	Console *Console
}

// DefaultOptions are those of a run with no flags. The caller adds Progress.
func DefaultOptions() (o Options, err error) {
	err = o.Complete()
	return o, err
}

// Complete checks what the flags gave, and fills in what they left out.
func (o *Options) Complete() (err error) {
	if err := cmp.Or(labdriver.CheckFault(o.Fault), o.completeImages()); err != nil {
		return cluster.BadInput("%w", err)
	}
	if len(o.Versions) > 0 {
		o.Kubernetes = o.Versions[0]
	}
	if dir := os.Getenv(childVariable); dir != "" {
		o.Kubernetes = filepath.Base(dir)
	}
	o.OutDir = cmp.Or(o.OutDir, filepath.Join("results", "runs", fmt.Sprintf("%s-%d", time.Now().Format("20060102-150405"), os.Getpid())))
	// A Job has no home to keep a cache in, and needs none.
	if o.CacheDir, err = cache.Dir(); o.Existing != nil {
		return nil
	}
	return err
}

func (o *Options) completeImages() (err error) {
	if err := images.CheckPrefix(o.Registry); err != nil {
		return fmt.Errorf("--registry: %w", err)
	}
	if o.Existing != nil {
		for role, ref := range o.Overrides {
			if role == cluster.RoleNode {
				return errors.New("--image node is for a kind cluster that podproof creates, and a cluster of your own is named")
			}
			if err := images.CheckReference(ref); err != nil {
				return fmt.Errorf("--image %s: %w", role, err)
			}
		}
	} else if o.Registry != "" {
		if o.Images == testbed.ImagesLocal || o.Binaries != "" {
			return errors.New("the lab pulls no stock image, so --registry needs --images registry")
		}
		o.Images = testbed.ImagesRegistry
	}
	o.Images, err = o.Images.OrDefault()
	return err
}
