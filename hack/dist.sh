#!/bin/sh
# Usage: hack/dist.sh [OS/ARCH...]
# Writes a release archive for each platform, and their checksums, to dist/. Go stamps the version from git: the tag of
# this commit if it has one, and otherwise its date and hash.
set -eu
cd "$(dirname "$0")/.."
export CGO_ENABLED=0
[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist=${DIST:-dist}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() { GOOS=$1 GOARCH=$2 go build -trimpath -buildvcs=true -ldflags='-s -w' -o "$work/$3" "./cmd/$4"; }

mkdir -p "$dist"
rm -f "$dist"/podproof_*.tar.gz "$dist/checksums.txt"
# The helper runs on the cluster's nodes, whose CPU need not be the user's.
for architecture in amd64 arm64; do
	build linux $architecture podproof-helper-linux-$architecture podproof-helper
done
cp LICENSE README.md "$work"
for platform; do
	build "${platform%/*}" "${platform#*/}" podproof podproof
	version=$(go version -m "$work/podproof" | awk '$1 == "mod" { print $3 }')
	if [ "$version" = '(devel)' ]; then
		echo "Go found no version to stamp; build from a git clone" >&2
		exit 1
	fi
	archive=$dist/podproof_${version}_${platform%/*}_${platform#*/}.tar.gz
	tar -czf "$archive" -C "$work" podproof podproof-helper-linux-amd64 podproof-helper-linux-arm64 LICENSE README.md
	echo "$archive"
done
cd "$dist"
if command -v sha256sum >/dev/null; then sha256sum podproof_*.tar.gz; else shasum -a 256 podproof_*.tar.gz; fi >checksums.txt
