package testbed

import (
	"context"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cluster"
)

func TestAKeptClusterIsLockedFromOpenToClose(t *testing.T) {
	g, ctx := gomega.NewWithT(t), t.Context()
	options := Options{CacheDir: t.TempDir(), Reuse: "podproof-abc123"}
	dir := clusterDirAt(options.CacheDir, options.Reuse)
	g.Expect(dir.create(clusterRecord{Images: ImagesLocal, Kubernetes: "1.31"})).To(gomega.Succeed())
	g.Expect(dir.keep(func(string) {})).To(gomega.Succeed())

	bad := options
	bad.Overrides = map[cluster.Role]string{cluster.RoleShell: "./missing.tar"}
	_, err := Open(ctx, bad, nil)
	g.Expect(err).To(gomega.Satisfy(cluster.IsBadInput))

	bed, err := Open(ctx, options, nil)
	g.Expect(err).NotTo(gomega.HaveOccurred(), "bad input leaves no lock")
	environment, _ := bed.Describe()
	g.Expect(environment.Kubernetes).To(gomega.Equal("v1.31"))
	_, err = Open(ctx, options, nil)
	g.Expect(err).To(gomega.And(gomega.MatchError(errInUse), gomega.Not(gomega.Satisfy(cluster.IsBadInput))))

	g.Expect(bed.Close(ctx)).To(gomega.Succeed())
	again, err := openClusterDir(options.CacheDir, options.Reuse)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(again.Kept).To(gomega.BeTrue())
	g.Expect(again.lock.Unlock()).To(gomega.Succeed())
}

func TestCloseTakesEachGroupOfStepsInOrderAndTheLatestGroupFirst(t *testing.T) {
	g := gomega.NewWithT(t)
	var k Kind
	var taken []string
	step := func(name string) func(context.Context) error {
		return func(context.Context) error {
			taken = append(taken, name)
			return nil
		}
	}
	k.onClose(step("cluster"))
	k.onClose(step("clients"), step("server"))
	g.Expect(k.Close(t.Context())).To(gomega.Succeed())
	g.Expect(taken).To(gomega.Equal([]string{"clients", "server", "cluster"}))
}

func TestAMirrorIsNotPassedOverForTheLab(t *testing.T) {
	for asked, want := range map[ImagePath]ImagePath{ImagesAuto: ImagesRegistry, ImagesLocal: ImagesLocal} {
		g, said := gomega.NewWithT(t), ""
		options := Options{Images: asked, Registry: "mirror.example/team", Progress: func(message string) { said = message }}
		g.Expect(options.choosePath(t.Context())).To(gomega.Succeed())
		g.Expect(options.Images).To(gomega.Equal(want))
		g.Expect(said).To(gomega.MatchRegexp("mirror|--registry"))
	}
}
