package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/podproof/podproof/internal/process"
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
		if err := os.MkdirAll(filepath.Join(module, "coredns"), 0o755); err != nil {
			return err
		}
		for name, content := range map[string]string{"go.mod": goMod, "go.sum": goSum, "coredns/main.go": coreDNS} {
			if err := os.WriteFile(filepath.Join(module, name), []byte(content), 0o644); err != nil {
				return err
			}
		}
		build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", "bin/", "tool", "./coredns")
		build.Dir = module
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS=linux", "GOARCH="+Architecture)
		if err := process.Run(build); err != nil {
			return err
		}
		return layersOfPrograms(dir, filepath.Join(module, "bin"), []string{"coredns", "csi-provisioner", "csi-node-driver-registrar"})
	})
}
