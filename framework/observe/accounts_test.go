package observe

import (
	"context"
	"testing"

	"github.com/onsi/gomega"

	"github.com/podproof/podproof/framework/cluster"
)

func answering(output cluster.Output) Shell {
	return func(context.Context, []string) (cluster.Output, error) { return output, nil }
}

func TestAUserGetsTheGroupsThatTheImageListsItIn(t *testing.T) {
	g := gomega.NewWithT(t)
	accounts, err := answering(cluster.Output{Stdout: `root:x:0:0:root:/root:/bin/sh
toor:x:0:0::/:/bin/sh
app:x:1001:50::/:/bin/false

podproof-groups
root:x:0:root
wheel:x:10:root
# A comment.
audio:x:29:toor,app
app:x:77:app
staff:x:50:
`}).Accounts(t.Context())
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(accounts.GroupsOf(0)).To(gomega.Equal([]int64{10}), "only the first name of a uid counts")
	g.Expect(accounts.GroupsOf(1001)).To(gomega.Equal([]int64{29}), "neither a user's primary group nor its namesake is added")
	g.Expect(accounts.GroupsOf(999)).To(gomega.BeEmpty())
}

func TestAccountsThatCannotBeReadAreAnError(t *testing.T) {
	denied := answering(cluster.Output{Stdout: "\npodproof-groups\n", Stderr: "cat: /etc/group: Permission denied", ExitCode: 1})
	gomega.NewWithT(t).Expect(denied.Accounts(t.Context())).Error().To(gomega.MatchError(gomega.ContainSubstring("Permission denied")))
}
