package lab

import (
	"context"
	"errors"
	"os"
	"path/filepath"
)

// The versions in files/tools/go.mod.txt, as results name them.
const (
	coreDNSVersion     = "v1.14.7"
	provisionerVersion = "v6.4.1"
	registrarVersion   = "v1.3.1-0.20261123145223-94d9281501c9"
)

// buildTools compiles CoreDNS and the CSI sidecars. Their module is stored under other file names,
// because go:embed leaves nested modules out. It pins the same versions of shared dependencies as
// podproof's own go.mod, so that Go's build cache serves both.
func (l *Lab) buildTools(ctx context.Context) (string, error) {
	goMod, goSum, coreDNS := embedded("tools/go.mod.txt"), embedded("tools/go.sum.txt"), embedded("tools/coredns.go.txt")
	return l.store.Get(ctx, "coredns-and-csi-sidecars", []string{goMod, goSum, coreDNS}, func(dir string) error {
		module := filepath.Join(dir, "module")
		files := map[string]string{"go.mod": goMod, "go.sum": goSum, "coredns/main.go": coreDNS}
		bin, err := compile(ctx, module, files, "-ldflags=-s -w", "tool", "./coredns")
		if err != nil {
			return err
		}
		return errors.Join(layersOfPrograms(dir, bin, "coredns", "csi-provisioner", "csi-node-driver-registrar"), os.RemoveAll(module))
	})
}
