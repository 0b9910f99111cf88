package images

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/cache"
	"github.com/podproof/podproof/internal/process"
)

const helperPackage = "github.com/podproof/podproof/cmd/podproof-helper"

// Helper puts the project's static helper binary on top of the shell image.
func Helper(ctx context.Context, store cache.Store, shell Image, architecture string) (Image, error) {
	scratch, err := os.MkdirTemp("", "podproof-helper")
	if err != nil {
		return Image{}, fmt.Errorf("build the helper: %w", err)
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	binary, err := helperBinary(ctx, scratch, architecture)
	if err != nil {
		return Image{}, err
	}
	digest, err := fileDigest(binary)
	if err != nil {
		return Image{}, fmt.Errorf("read the helper: %w", err)
	}
	dir, err := store.Get(ctx, "helper-image", []string{digest.Hex}, func(dir string) error {
		return WriteLayer(filepath.Join(dir, "layer.tar"), File{Path: "/podproof-helper", Mode: 0o755, Source: binary})
	})
	if err != nil {
		return Image{}, err
	}
	content, err := Assemble(shell.Content, architecture, []string{"/podproof-helper", "driver"}, filepath.Join(dir, "layer.tar"))
	if err != nil {
		return Image{}, err
	}
	return New(cluster.RoleHelper, "podproof-helper", content)
}

// helperBinary takes the binary beside podproof's own, and otherwise builds one from the source.
func helperBinary(ctx context.Context, scratch, architecture string) (string, error) {
	name := "podproof-helper-linux-" + architecture
	if self, err := os.Executable(); err == nil {
		beside := filepath.Join(filepath.Dir(self), name)
		if _, err := os.Stat(beside); err == nil {
			return beside, nil
		}
	}
	built := filepath.Join(scratch, name)
	build := exec.CommandContext(ctx, "go", "build", "-o", built, helperPackage)
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+architecture)
	if err := process.Run(build); err != nil {
		return "", fmt.Errorf("%s is not beside podproof, and building it failed (run `make build` in a checkout): %w", name, err)
	}
	return built, nil
}

func fileDigest(path string) (v1.Hash, error) {
	file, err := os.Open(path)
	if err != nil {
		return v1.Hash{}, err
	}
	defer func() { _ = file.Close() }()
	digest, _, err := v1.SHA256(file)
	return digest, err
}
