// Package version names the build.
package version

import "runtime/debug"

// String is the module's version, or "devel" for a build that records none.
func String() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
