package observe

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/moby/sys/user"

	"github.com/podproof/podproof/fixtures"
	"github.com/podproof/podproof/framework/rules/ownership"
)

// Accounts reads the users and groups of the container's image.
func (sh Shell) Accounts(ctx context.Context) (ownership.Accounts, error) {
	output, err := sh(ctx, fixtures.Script("read-accounts"))
	if err != nil {
		return ownership.Accounts{}, err
	}
	passwd, group, whole := strings.Cut(output.Stdout, "\npodproof-groups\n")
	if !whole || output.ExitCode != 0 {
		return ownership.Accounts{}, fmt.Errorf("read the image's /etc/passwd and /etc/group: %s", strings.TrimSpace(output.Stderr))
	}
	users, usersErr := user.ParsePasswd(strings.NewReader(passwd))
	groups, groupsErr := user.ParseGroup(strings.NewReader(group))
	var accounts ownership.Accounts
	for _, u := range users {
		accounts.Users = append(accounts.Users, ownership.User{Name: u.Name, UID: int64(u.Uid)})
	}
	for _, g := range groups {
		accounts.Groups = append(accounts.Groups, ownership.Group{Name: g.Name, GID: int64(g.Gid), Members: g.List})
	}
	return accounts, errors.Join(usersErr, groupsErr)
}
