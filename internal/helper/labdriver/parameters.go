package labdriver

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
)

const (
	onDeleteDelete  = "delete"
	onDeleteRetain  = "retain"
	onDeleteArchive = "archive"
	idSeparator     = "#"
)

// parameters come from a class or from a volume's attributes. Keys are not case-sensitive.
type parameters struct {
	server, share, subDir string
	onDelete              string
	mountOptions          string
	mountPermissions      uint64
	cloneResetsRoot       bool
	// notForClass lists the keys that a class may not hold.
	notForClass []string
}

func (c config) parseParameters(values map[string]string) (parameters, error) {
	p := parameters{mountPermissions: c.mountPermissions, onDelete: c.onDelete}
	var templates []string
	for key, value := range values {
		switch strings.ToLower(key) {
		case "server":
			p.server = value
		case "share":
			p.share = value
		case "subdir":
			p.subDir = value
		case "ondelete":
			p.onDelete = strings.ToLower(value)
		case "cloneresetsroot":
			p.cloneResetsRoot = value == "true"
		case "mountpermissions":
			if value == "" {
				continue
			}
			var err error
			if p.mountPermissions, err = strconv.ParseUint(value, 8, 12); err != nil {
				return p, fmt.Errorf("mountPermissions %q is not an octal mode", value)
			}
		case "csi.storage.k8s.io/pvc/name":
			templates = append(templates, "${pvc.metadata.name}", value)
		case "csi.storage.k8s.io/pvc/namespace":
			templates = append(templates, "${pvc.metadata.namespace}", value)
		case "csi.storage.k8s.io/pv/name":
			templates = append(templates, "${pv.metadata.name}", value)
		case "mountoptions":
			p.mountOptions = value
			p.notForClass = append(p.notForClass, key)
		default:
			p.notForClass = append(p.notForClass, key)
		}
	}
	p.subDir = strings.NewReplacer(templates...).Replace(p.subDir)
	return p, p.check()
}

func (p parameters) check() error {
	if p.server == "" || p.share == "" {
		return errors.New("the parameters server and share are required")
	}
	for _, dir := range []string{p.share, p.subDir} {
		if slices.Contains(strings.Split(dir, "/"), "..") || strings.Contains(dir, idSeparator) {
			return fmt.Errorf("the path %q may hold neither .. nor %s", dir, idSeparator)
		}
	}
	return checkOnDelete(p.onDelete)
}

func checkOnDelete(policy string) error {
	if !slices.Contains([]string{"", onDeleteDelete, onDeleteRetain, onDeleteArchive}, policy) {
		return fmt.Errorf("onDelete %q is none of delete, retain and archive", policy)
	}
	return nil
}

// volumeID holds all that DeleteVolume needs, which is given nothing else.
func (p parameters) volumeID(name string) string {
	return strings.Join([]string{p.server, p.share, p.subDir, name, p.onDelete}, idSeparator)
}

func parseVolumeID(id string) (p parameters, name string, ok bool) {
	fields := strings.Split(id, idSeparator)
	if len(fields) != 5 {
		return p, "", false
	}
	p = parameters{server: fields[0], share: fields[1], subDir: fields[2], onDelete: fields[4]}
	return p, fields[3], p.check() == nil && isOwnDirectory(p.subDir) && isName(fields[3])
}

// isOwnDirectory is false for a subDir that is the share itself, whose deletion would take every other volume too.
func isOwnDirectory(subDir string) bool { return path.Join("/", subDir) != "/" }

func isName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.ContainsAny(name, "/"+idSeparator)
}
