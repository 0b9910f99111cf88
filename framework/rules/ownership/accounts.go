package ownership

import "slices"

// Accounts are the entries of an image's /etc/passwd and /etc/group.
type Accounts struct {
	Users  []User
	Groups []Group
}

// User is a line of /etc/passwd.
type User struct {
	Name string
	UID  int64
}

// Group is a line of /etc/group.
type Group struct {
	Name    string
	GID     int64
	Members []string
}

// GroupsOf returns the groups that the runtime adds to a container with this uid: see ProcessGroups.
// It follows WithAdditionalGIDs in containerd's pkg/oci, which passes over a group that has the user's own name.
func (a Accounts) GroupsOf(uid int64) []int64 {
	at := slices.IndexFunc(a.Users, func(user User) bool { return user.UID == uid })
	if at < 0 {
		return nil
	}
	var groups []int64
	for _, group := range a.Groups {
		if name := a.Users[at].Name; group.Name != name && slices.Contains(group.Members, name) {
			groups = append(groups, group.GID)
		}
	}
	return groups
}
