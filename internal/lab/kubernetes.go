package lab

import (
	"archive/tar"
	"archive/zip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/podproof/podproof/internal/images"
)

// condaChannelVariable names a mirror of conda-forge.
const (
	condaChannelVariable = "PODPROOF_CONDA_CHANNEL"
	condaForge           = "https://conda.anaconda.org/conda-forge"
)

// release is one version of Kubernetes as conda-forge packages it.
type release struct {
	version, build string
	// sha256 has an entry for each package.
	sha256 map[string]string
}

var releases = map[string]release{
	"1.34": {version: "1.34.3", build: "h6950dcc_0", sha256: map[string]string{
		"kubernetes-client": "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
		"kubernetes-node":   "d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16",
		"kubernetes-server": "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
	}},
}

var (
	nodePrograms = []string{"kubeadm", "kubectl", "kubelet"}
	podPrograms  = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy"}
)

// fetchKubernetes makes one layer of the node's programs, and one of each program that runs in a pod.
func (l *Lab) fetchKubernetes(ctx context.Context) (string, error) {
	return l.store.Get(ctx, "kubernetes-"+l.release.version, []string{l.release.build}, func(dir string) error {
		bin := filepath.Join(dir, "bin")
		if err := os.Mkdir(bin, 0o755); err != nil {
			return err
		}
		for name, sum := range l.release.sha256 {
			file := fmt.Sprintf("%s-%s-%s.conda", name, l.release.version, l.release.build)
			if err := download(ctx, file, sum, filepath.Join(bin, file)); err != nil {
				return fmt.Errorf("download %s: %w; %s names another mirror of conda-forge", file, err, condaChannelVariable)
			}
			if err := unpackConda(filepath.Join(bin, file), bin); err != nil {
				return fmt.Errorf("unpack %s: %w", file, err)
			}
		}
		node := []images.File{{Path: "/kind/version", Mode: 0o644, Content: []byte("v" + l.release.version)}}
		for _, program := range nodePrograms {
			node = append(node, images.File{Path: "/usr/bin/" + program, Mode: 0o755, Source: filepath.Join(bin, program)})
		}
		if err := images.WriteLayer(layerIn(dir, "node"), node...); err != nil {
			return err
		}
		return layersOfPrograms(dir, bin, podPrograms)
	})
}

// layersOfPrograms moves each program in bin into a layer of its own, under /usr/local/bin.
func layersOfPrograms(dir, bin string, programs []string) error {
	for _, program := range programs {
		file := images.File{Path: "/usr/local/bin/" + program, Mode: 0o755, Source: filepath.Join(bin, program)}
		if err := images.WriteLayer(layerIn(dir, program), file); err != nil {
			return err
		}
	}
	return os.RemoveAll(bin)
}

func download(ctx context.Context, file, wantSum, target string) error {
	channel := os.Getenv(condaChannelVariable)
	if channel == "" {
		channel = condaForge
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, channel+"/linux-64/"+file, http.NoBody)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	hash := sha256.New()
	if err := save(target, io.TeeReader(response.Body, hash)); err != nil {
		return err
	}
	if sum := fmt.Sprintf("%x", hash.Sum(nil)); sum != wantSum {
		return fmt.Errorf("its SHA-256 is %s, not %s", sum, wantSum)
	}
	return nil
}

// unpackConda takes the wanted programs out of a .conda file, which is a zip around a compressed tar.
func unpackConda(file, bin string) error {
	outer, err := zip.OpenReader(file)
	if err != nil {
		return err
	}
	defer func() { _ = outer.Close() }()
	name := filepath.Base(file)
	compressed, err := outer.Open("pkg-" + name[:len(name)-len(".conda")] + ".tar.zst")
	if err != nil {
		return err
	}
	plain, err := zstd.NewReader(compressed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	if err != nil {
		return err
	}
	defer plain.Close()
	for inner := tar.NewReader(plain); ; {
		header, err := inner.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if program := path.Base(header.Name); slices.Contains(slices.Concat(nodePrograms, podPrograms), program) {
			if err := save(filepath.Join(bin, program), inner); err != nil {
				return err
			}
		}
	}
}

func save(target string, content io.Reader) error {
	file, err := os.Create(target)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
}
