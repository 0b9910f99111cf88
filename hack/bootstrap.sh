#!/bin/sh
# Installs what `podproof run FLAGS...` lacks on this machine, or prints the command that would and fails.
# usage: hack/bootstrap.sh [--go-only | FLAGS...]
set -eu

project=${0%/*}/..
# Tests put a made-up machine under this prefix.
root=${PODPROOF_BOOTSTRAP_ROOT:-}
missing=

say() { printf 'setup: %s\n' "$*" >&2; }

stop() {
	say "$@"
	exit 1
}

# have NAME looks for a file if the name is absolute, and otherwise for a program.
have() {
	case $1 in
	/*) [ -e "$root$1" ] ;;
	*) command -v "$1" >/dev/null 2>&1 || [ -x "$root/usr/sbin/$1" ] ;;
	esac
}

# need NAME PACKAGE
need() {
	case "$missing " in
	*" $2 "*) ;;
	*) have "$1" || missing="$missing $2" ;;
	esac
}

# minor_of 1.26.3 prints 26.
minor_of() {
	set -- "${1#*.}"
	printf '%s\n' "${1%%[!0-9]*}"
}

check_go() {
	while read -r keyword wanted; do
		[ "$keyword" != go ] || break
	done <"$project/go.mod"
	advice="install Go $wanted or later from https://go.dev/dl/"
	command -v go >/dev/null 2>&1 || stop "Go is not on PATH; $advice"
	# Inside the module, Go 1.21 and later first fetch the newer toolchain if they may.
	found=$(cd "$project" && go env GOVERSION) || stop "Go cannot build this module; $advice"
	minor=$(minor_of "$found")
	[ "${minor:-0}" -ge "$(minor_of "$wanted")" ] || stop "${found:-this Go} is too old; $advice"
}

is_debian() {
	[ -r "$root/etc/os-release" ] || return 1
	# shellcheck source=/dev/null
	case $(. "$root/etc/os-release" && printf '%s' "${ID:-} ${ID_LIKE:-}") in
	*debian* | *ubuntu*) ;;
	*) return 1 ;;
	esac
}

kernel_has_nfs() {
	[ -r "$root/proc/filesystems" ] || return 1
	while read -r _ filesystem; do
		[ "$filesystem" != nfs4 ] || return 0
	done <"$root/proc/filesystems"
	return 1
}

need_podman() {
	need podman podman
	need /usr/lib/podman/netavark netavark
	need /usr/lib/podman/aardvark-dns aardvark-dns
	need runc runc
	need catatonit catatonit
	need iptables iptables
}

need_lab() {
	[ "$(uname -sm)" = "Linux x86_64" ] || stop "the lab runs only on Linux on amd64; use --images registry"
	need_podman
	need mmdebstrap mmdebstrap
	need /usr/share/keyrings/debian-archive-keyring.gpg debian-archive-keyring
	need ip iproute2
	need nsenter util-linux
	need unshare util-linux
	need setpriv util-linux
	if [ "$emulated" = off ] || { [ "$emulated" = auto ] && kernel_has_nfs; }; then
		return
	fi
	need qemu-system-x86_64 qemu-system-x86
	need mkfs.ext4 e2fsprogs
}

# An engine that is installed and stopped is left to `podproof doctor`, which says how to start it.
need_engine() {
	if have docker || have podman; then
		return
	elif is_debian && [ "$(id -u)" = 0 ]; then
		need_podman
		return
	elif is_debian; then
		# Not Podman, which would be rootless for this user and so unable to mount NFS.
		remedy="sudo apt-get install -y docker.io && sudo usermod -aG docker \"\$USER\"  # then log in again"
	elif [ "$(uname -s)" = Darwin ]; then
		remedy="brew install podman && podman machine init --rootful --now"
	elif have dnf; then
		remedy="sudo dnf install -y podman"
	elif have zypper; then
		remedy="sudo zypper install -y podman"
	elif have pacman; then
		remedy="sudo pacman -S podman"
	elif have apk; then
		remedy="sudo apk add podman"
	else
		stop "no container engine is installed; install Docker or Podman, then try again"
	fi
	stop "no container engine is installed. Run this, then try again:
  $remedy"
}

install_missing() {
	[ -n "$missing" ] || return 0
	install="apt-get install -y --no-install-recommends$missing"
	is_debian || stop "the lab is set up only on Debian and Ubuntu; use --images registry, or install the equivalent of:
  $install"
	[ "$(id -u)" = 0 ] || stop "packages are missing. Run this, then try again:
  sudo apt-get update; sudo $install"
	say "installing$missing"
	# One broken source fails the update, and rarely is it the one that has these packages.
	apt-get update -qq >&2 || say "apt-get update failed; going on with the package lists at hand"
	# shellcheck disable=SC2086 # one word for each package
	DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends -qq $missing >&2 ||
		stop "this failed: $install"
}

check_go
[ "${1:-}" != --go-only ] || exit 0

images=${PODPROOF_IMAGES:-auto}
emulated=auto
mirror=
previous=
for argument in "$@"; do
	case $previous=$argument in
	--images=*) images=$argument ;;
	--emulated-node=*) emulated=$argument ;;
	--registry=*) mirror=$argument ;;
	esac
	case $argument in
	-h | --help) exit 0 ;;
	--images=*) images=${argument#*=} ;;
	--emulated-node=*) emulated=${argument#*=} ;;
	--registry=*) mirror=${argument#*=} ;;
	esac
	previous=${argument%%=*}
	[ "$previous" = "$argument" ] || previous=
done

if [ "$images" = auto ]; then
	[ -x "$project/bin/podproof" ] || stop "bin/podproof is not built; run \`make setup\`"
	images=$(PODPROOF_IMAGES=auto "$project/bin/podproof" images --resolve-path ${mirror:+--registry "$mirror"}) || stop "cannot tell which images to use; pass --images"
fi
case $images in
local) need_lab ;;
registry) need_engine ;;
*) stop "--images or PODPROOF_IMAGES is \"$images\"; use auto, registry or local" ;;
esac
install_missing
