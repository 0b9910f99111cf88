package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/results"
)

func (u *user) shell(script string, environment ...string) {
	u.t.Helper()
	command := exec.CommandContext(u.t.Context(), "sh", "-ec", script)
	command.Dir, command.Env = u.workDir, append(os.Environ(), environment...)
	output, err := command.CombinedOutput()
	u.Expect(err).NotTo(HaveOccurred(), string(output))
}

// works runs cases that need the embedded files, the lab and the helper, far from any checkout.
func (u *user) works(program string) {
	u.t.Helper()
	u.program = filepath.Join(u.workDir, program)
	u.Expect(u.run("version").said()).To(MatchRegexp(`^podproof v\d+\.\d+\.\d+`))
	c := u.run("run", "--focus", "fsgroup/volume/csi-dynamic,dns/ndots-5/go/svc")
	c.exits(0)
	u.Expect(c.results().Count(results.Pass)).To(Equal(2))
	u.Expect(c.said()).NotTo(ContainSubstring("\x1b"), "colour, though the output is no terminal")
}

// The module comes from this repository's last commit.
func TestInstallByGo(t *testing.T) {
	u := newUser(t)
	u.shell(`GOBIN=$PWD go install "github.com/podproof/podproof/cmd/podproof@$(git -C "$CHECKOUT" rev-parse HEAD)"`,
		"CHECKOUT="+must(filepath.Abs("..")), "GOPRIVATE=github.com/podproof", "GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url.file://"+must(filepath.Abs(".."))+".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/podproof/podproof")
	u.works("podproof")
}

func TestInstallFromAnArchive(t *testing.T) {
	u := newUser(t)
	u.shell(`DIST=$PWD "$SCRIPT" linux/amd64
		sha256sum --check checksums.txt
		mkdir unpacked bin
		tar -xzf podproof_v*_linux_amd64.tar.gz -C unpacked
		ln -s ../unpacked/podproof bin`, "SCRIPT="+must(filepath.Abs("../hack/dist.sh")))
	u.works("bin/podproof")
}
