package images

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/podproof/podproof/internal/testbed/cache"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/testbed/engine"
	"github.com/podproof/podproof/internal/testbed/process"
)

// HasContainerfile reports whether Build can make the role's image.
func HasContainerfile(role cluster.Role) bool {
	_, err := fixtures.Files.ReadFile(string(role) + "/Containerfile")
	return err == nil
}

// Build builds fixtures/ROLE/Containerfile with the engine, once for each content and architecture.
func Build(ctx context.Context, role cluster.Role, e engine.Engine, o Options) (Image, error) {
	image, err := o.get(role, func(s store) (entry, error) {
		recipe, err := fixtures.Files.ReadFile(string(role) + "/Containerfile")
		if err != nil {
			return entry{}, err
		}
		// A second run waits for the first one's image rather than build the same again.
		lock, err := cache.Lock(ctx, s.storePath("build"))
		if err != nil {
			return entry{}, err
		}
		defer lock.Close()
		tag := fmt.Sprintf("localhost/podproof/%s:%.6x-%s", role, sha256.Sum256(recipe), o.Architecture)
		if built, ok := s.lookUp(tag); ok {
			return built, nil
		}
		s.say("building the %s image with %s; later runs reuse it", role, e.Name)
		return s.build(ctx, e, recipe, tag)
	})
	if err != nil {
		return Image{}, fmt.Errorf("build the %[1]s image, which needs Docker Hub and a package mirror (or pass --image %[1]s=REF_OR_ARCHIVE): %w", role, err)
	}
	return image, nil
}

func (s store) build(ctx context.Context, e engine.Engine, recipe []byte, tag string) (entry, error) {
	dir, err := os.MkdirTemp(s.tmp, "build")
	if err != nil {
		return entry{}, err
	}
	defer os.RemoveAll(dir)
	// Docker gets no path, because its snap cannot read hidden folders such as the cache.
	buildContext := "-"
	if e.Name == engine.Podman {
		buildContext = dir
		if err := os.WriteFile(filepath.Join(dir, "Containerfile"), recipe, 0o644); err != nil {
			return entry{}, err
		}
	}
	args := append(buildCommand(ctx, e), "--platform", "linux/"+s.Architecture, "--tag", tag, buildContext)
	if _, err := e.Output(ctx, bytes.NewReader(recipe), args...); err != nil {
		return entry{}, err
	}
	// The store has the only copy that is needed, and one left in the engine does no harm.
	defer func() { _, _ = e.Output(ctx, nil, "rmi", tag) }()

	archive, err := os.Create(filepath.Join(dir, "image.tar"))
	if err != nil {
		return entry{}, err
	}
	defer archive.Close()
	save := exec.CommandContext(ctx, e.Name, "save", tag)
	save.Stdout = archive
	if err := process.Run(save); err != nil {
		return entry{}, err
	}
	built, err := s.importArchive(ctx, archive.Name())
	if err != nil {
		return entry{}, err
	}
	built.Version = tag
	return built, s.remember(tag, built)
}

var proxyVariables = []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"}

// buildCommand leaves the image in the engine whichever builder the user has chosen, and builds behind the user's proxy.
func buildCommand(ctx context.Context, e engine.Engine) []string {
	// Podman does both by default.
	if e.Name == engine.Podman {
		return []string{"build"}
	}
	args := []string{"build"}
	// The builder that Docker has without buildx knows no --load, and needs none.
	if _, err := e.Output(ctx, nil, "buildx", "version"); err == nil {
		args = []string{"buildx", "build", "--load"}
	}
	for _, variable := range proxyVariables {
		// Given only the name, Docker takes the value from the environment, so a password stays off the command line.
		if os.Getenv(variable) != "" {
			args = append(args, "--build-arg", variable)
		}
	}
	return args
}
