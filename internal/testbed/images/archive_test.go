package images

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/internal/fakecommand"
	"github.com/podproof/podproof/internal/testbed/engine"
)

func fileOf(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "my image")
	mustDo(os.WriteFile(path, content, 0o644))
	return path
}

func dockerSave(byTag map[string]v1.Image) []byte {
	refs := map[name.Reference]v1.Image{}
	for tag, image := range byTag {
		refs[must(name.NewTag(tag))] = image
	}
	var archive bytes.Buffer
	mustDo(tarball.MultiRefWrite(refs, &archive))
	return archive.Bytes()
}

// classicSave is what Podman and Docker before 25 write: plain layers, each reached through a link.
func classicSave(image v1.Image, tags ...string) fstest.MapFS {
	files := fstest.MapFS{"config.json": {Data: must(image.RawConfigFile())}}
	saved := tarball.Descriptor{Config: "config.json", RepoTags: tags}
	for i, layer := range must(image.Layers()) {
		plain, link := fmt.Sprintf("%d.tar", i), fmt.Sprintf("%d/layer.tar", i)
		files[plain] = &fstest.MapFile{Data: must(io.ReadAll(must(layer.Uncompressed())))}
		files[link] = &fstest.MapFile{Data: []byte("../" + plain), Mode: os.ModeSymlink}
		saved.Layers = append(saved.Layers, link)
	}
	files["manifest.json"] = &fstest.MapFile{Data: must(json.Marshal(tarball.Manifest{saved}))}
	return files
}

func tarOf(files fstest.MapFS) []byte {
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	mustDo(errors.Join(writer.AddFS(files), writer.Close()))
	return archive.Bytes()
}

// ociSave writes an OCI layout that lacks the blobs given.
func ociSave(t *testing.T, index v1.ImageIndex, annotations map[string]string, without ...v1.Hash) []byte {
	t.Helper()
	dir := t.TempDir()
	written := must(layout.Write(dir, empty.Index))
	mustDo(written.AppendIndex(index, layout.WithAnnotations(annotations)))
	for _, digest := range without {
		mustDo(written.RemoveBlob(digest))
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	mustDo(errors.Join(writer.AddFS(os.DirFS(dir)), writer.Close()))
	return archive.Bytes()
}

func gzipped(content []byte) []byte {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	must(writer.Write(content))
	mustDo(writer.Close())
	return out.Bytes()
}

func TestArchivesLoad(t *testing.T) {
	const tag, containerd, oci = "example.test/driver:v1", "io.containerd.image.name", "org.opencontainers.image.ref.name"
	image, other := smallImage("amd64"), smallImage("arm64")
	saved, both := dockerSave(map[string]v1.Image{tag: image}), indexOf(other, image, smallImage("unknown"))
	for title, test := range map[string]struct {
		archive []byte
		version string
	}{
		"compressed layers":   {saved, tag},
		"gzip":                {gzipped(saved), tag},
		"zstd":                {must(zstd.NewWriter(nil)).EncodeAll(saved, nil), tag},
		"plain linked layers": {tarOf(classicSave(image, tag, "alias:v2")), tag},
		"no tag":              {tarOf(classicSave(image)), untagged},
		"OCI":                 {ociSave(t, both, map[string]string{containerd: tag, oci: "v1"}), tag},
		"OCI, gzip":           {gzipped(ociSave(t, both, map[string]string{oci: "v1"})), "v1"},
		"OCI, one platform":   {ociSave(t, both, map[string]string{oci: tag}, must(other.Digest())), tag},
		"OCI, listed twice":   {ociSave(t, indexOf(image, image), nil), untagged},
		"OCI, named by path":  {ociSave(t, both, map[string]string{oci: "/home/someone/image.tar"}), untagged},
	} {
		t.Run(title, func(t *testing.T) {
			path := fileOf(t, test.archive)
			got := must(Load(t.Context(), cluster.RoleNFSPlugin, path, optionsFor(t, "amd64")))
			mustDo(os.Remove(path))
			requireContent(t, got, image)
			if want := test.version + "@" + must(got.Content.Digest()).String(); got.Origin != want {
				t.Errorf("origin %q, want %q", got.Origin, want)
			}
		})
	}
}

func TestAnArchiveMayRepeatALayer(t *testing.T) {
	image := smallImage("amd64")
	image = must(mutate.AppendLayers(image, must(image.Layers())[0]))
	got := must(Load(t.Context(), cluster.RoleShell, fileOf(t, tarOf(classicSave(image))), optionsFor(t, "amd64")))
	if layers := must(got.Content.Layers()); len(layers) != 3 || must(layers[2].DiffID()) != must(image.ConfigFile()).RootFS.DiffIDs[0] {
		t.Errorf("got the layers %v", layers)
	}
}

func TestBadArchivesAreExplained(t *testing.T) {
	image := smallImage("amd64")
	saved := dockerSave(map[string]v1.Image{"a:v1": image})
	altered := func(member, content string) []byte {
		files := classicSave(image)
		files[member] = &fstest.MapFile{Data: []byte(content)}
		return tarOf(files)
	}
	loop := classicSave(image)
	loop["0/layer.tar"].Data = []byte("layer.tar")
	badChecksum := gzipped(saved)
	badChecksum[len(badChecksum)-5]++
	for title, test := range map[string]struct {
		archive []byte
		want    string
	}{
		"empty":              {nil, "the file is empty"},
		"text":               {[]byte("FROM scratch\n"), "not a tar archive"},
		"long text":          {bytes.Repeat([]byte("text\n"), 500), "not a tar archive"},
		"gzipped text":       {gzipped([]byte("text")), "not a tar archive"},
		"another tar":        {tarOf(fstest.MapFS{"etc/passwd": {}}), "no manifest.json or index.json"},
		"another manifest":   {altered("manifest.json", `{"name":"a web app"}`), "manifest.json is not an image's"},
		"no images":          {altered("manifest.json", `[]`), "no runnable image"},
		"altered layer":      {altered("1.tar", "other bytes"), `"1/layer.tar" does not match its checksum`},
		"link loop":          {tarOf(loop), `lacks "0/layer.tar"`},
		"cut":                {saved[:len(saved)/3], "truncated"},
		"cut gzip":           {gzipped(saved)[:2000], "truncated"},
		"gzip checksum":      {badChecksum, "damaged"},
		"OCI without layer":  {ociSave(t, indexOf(image), nil, must(image.Manifest()).Layers[0].Digest), "truncated or damaged"},
		"OCI without image":  {ociSave(t, indexOf(image), nil, must(image.Digest())), "truncated or damaged"},
		"wrong architecture": {tarOf(classicSave(smallImage("arm64"))), `"linux/arm64", but the node is linux/amd64`},
		"several images":     {dockerSave(map[string]v1.Image{"a:v1": image, "b:v1": smallImage("amd64")}), "2 images (a:v1, b:v1)"},
	} {
		t.Run(title, func(t *testing.T) {
			o := optionsFor(t, "amd64")
			_, err := Load(t.Context(), cluster.RoleNFSPlugin, fileOf(t, test.archive), o)
			requireError(t, err, true, test.want)
			if left := must(os.ReadDir(filepath.Join(o.CacheDir, "images", "tmp"))); len(left) > 0 {
				t.Errorf("left %v", left)
			}
		})
	}
}

// A mistyped path must not be sent to a registry as a name.
func TestFilesAndReferencesAreToldApart(t *testing.T) {
	o := optionsFor(t, "amd64")
	for source, want := range map[string]bool{
		"driver.tar": true, "out/driver.TAR.GZ": true, "./driver": true, "/tmp/none": true, "~/driver": true,
		"busybox": false, "example.test/driver:v1.2": false, "localhost:5000/a/b": false,
	} {
		if _, got := archivePath(source); got != want {
			t.Errorf("%q is a file: %t, want %t", source, got, want)
		}
	}
	for source, want := range map[string]string{
		"/no/such.tar": "no such file", t.TempDir(): "it is a directory", "": "neither a file nor", "Two Words": "neither a file nor",
	} {
		_, err := Load(t.Context(), cluster.RoleShell, source, o)
		requireError(t, err, true, want)
	}
}

func TestAnInterruptIsNotBlamedOnTheArchive(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := Load(ctx, cluster.RoleShell, fileOf(t, tarOf(classicSave(smallImage("amd64")))), optionsFor(t, "amd64"))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheNFSServerIsBuiltOnceAndBehindAProxy(t *testing.T) {
	for title, c := range map[string]struct{ engine, buildx, recipe, call string }{
		"Docker with buildx": {engine.Docker, "0", "-", "buildx build --load --build-arg HTTPS_PROXY --platform linux/arm64"},
		"Docker without":     {engine.Docker, "1", "-", "build --build-arg HTTPS_PROXY --platform linux/arm64"},
		"Podman":             {engine.Podman, "1", `"$6/Containerfile"`, "build --platform linux/arm64"},
	} {
		t.Run(title, func(t *testing.T) {
			image, o, calls := smallImage("arm64"), optionsFor(t, "arm64"), fileOf(t, nil)
			t.Setenv("SAVED", fileOf(t, tarOf(classicSave(image))))
			t.Setenv("CALLS", calls)
			for _, variable := range proxyVariables {
				t.Setenv(variable, "")
			}
			t.Setenv("HTTPS_PROXY", "http://tester:made-up@127.0.0.1:1")
			fakecommand.OnPath(t, map[string]string{c.engine: `echo "call $*" >>"$CALLS"
case $* in "buildx version") exit ` + c.buildx + ` ;; build*) /bin/cat ` + c.recipe + ` >>"$CALLS" ;; save*) /bin/cat "$SAVED" ;; esac`})
			for range 2 {
				requireContent(t, must(Build(t.Context(), cluster.RoleNFSServer, engine.Engine{Name: c.engine}, o)), image)
			}
			log := string(must(os.ReadFile(calls)))
			if strings.Count(log, "call "+c.call) != 1 || !strings.Contains(log, "nfs-ganesha-vfs") || !strings.Contains(log, "call rmi") {
				t.Errorf("the engine got:\n%s", log)
			}
		})
	}
}

func TestAFailedBuildQuotesTheEngine(t *testing.T) {
	fakecommand.OnPath(t, map[string]string{engine.Docker: "echo 'Unable to locate package' >&2; exit 1"})
	_, err := Build(t.Context(), cluster.RoleNFSServer, engine.Engine{Name: engine.Docker}, optionsFor(t, "amd64"))
	requireError(t, err, false, "Unable to locate package")
}

func TestEveryRoleHasADocumentedSource(t *testing.T) {
	manual := string(must(os.ReadFile("../../../docs/images.md")))
	for _, role := range cluster.Roles() {
		built := role == cluster.RoleNode || role == cluster.RoleHelper || HasContainerfile(role)
		if _, pulled := cluster.PulledImages("")[role]; pulled == built {
			t.Errorf("%s is pulled: %t", role, pulled)
		}
	}
	for _, ref := range cluster.PulledImages("") {
		if _, err := name.ParseReference(ref); err != nil || !strings.Contains(manual, ref) {
			t.Errorf("%s is malformed (%v) or missing from docs/images.md", ref, err)
		}
	}
	_, err := StockNode("1.2")
	requireError(t, err, true, "choose 1.29, 1.30")
}

func TestAVendorsArchiveMustNameAnImage(t *testing.T) {
	image := smallImage("arm64")
	mustDo(CheckNamed(t.Context(), fileOf(t, tarOf(classicSave(image, "driver:v1")))))
	requireError(t, CheckNamed(t.Context(), fileOf(t, tarOf(classicSave(image)))), true, "no image in it has a name")
}

func TestTheHelpersSourceIsFoundFromAnyFolder(t *testing.T) {
	want := must(os.Getwd())
	t.Chdir(t.TempDir())
	if got := must(sourceDir(t.Context())); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
