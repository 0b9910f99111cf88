package images

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/podproof/podproof/framework/cluster"

	"github.com/podproof/podproof/framework/timeouts"
)

// stockNodes carry the digests of kind's release notes, because kind pushes a tag again for each of its releases.
var stockNodes = map[string]string{
	"1.29": "docker.io/kindest/node:v1.29.14@sha256:8703bd94ee24e51b778d5556ae310c6c0fa67d761fae6379c8e0bb480e6fea29",
	"1.30": "docker.io/kindest/node:v1.30.13@sha256:397209b3d947d154f6641f2d0ce8d473732bd91c87d9575ade99049aa33cd648",
	"1.31": "docker.io/kindest/node:v1.31.14@sha256:6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b",
	"1.32": "docker.io/kindest/node:v1.32.11@sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8",
	"1.33": "docker.io/kindest/node:v1.33.12@sha256:3f5c8443c620245e4d355cfe09e96a91ead32ceaa569d3f1ca9edf0cb2fe2ff4",
	"1.34": "docker.io/kindest/node:v1.34.11@sha256:44e222ee2132dab25ff87301682f89eb82c7880ea3a1bf543bfe9708fd08d67d",
	"1.35": "docker.io/kindest/node:v1.35.8@sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0",
	"1.36": "docker.io/kindest/node:v1.36.4@sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed",
	"1.37": "docker.io/kindest/node:v1.37.0@sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5",
}

// Minors lists the versions of Kubernetes that podproof knows, oldest first.
func Minors() []string { return slices.Sorted(maps.Keys(stockNodes)) }

// StockNode returns kind's node image for a minor version of Kubernetes, such as "1.34", or for the newest if it is empty.
func StockNode(minor string) (string, error) {
	if ref, ok := stockNodes[cmp.Or(minor, slices.Max(Minors()))]; ok {
		return ref, nil
	}
	return "", badInput("no node image is known for Kubernetes %q: choose %s, or pass --image node=REF_OR_ARCHIVE", minor, strings.Join(Minors(), ", "))
}

// Unpublished lists the roles of pods whose images podproof builds itself.
func Unpublished() []cluster.Role {
	return []cluster.Role{cluster.RoleHelper, cluster.RoleNFSServer, cluster.RoleCAres, cluster.RoleMkfs}
}

// ByHand returns the names that exported manifests use. A kept cluster knows each role's image by that name too.
func ByHand() map[cluster.Role]string {
	names := cluster.StockImages()
	for _, role := range Unpublished() {
		names[role] = "localhost/podproof/" + string(role) + ":kept"
	}
	return names
}

// Reachable asks Docker Hub, which serves the node image, for its front page, and says why that failed if it did.
// Silence gets a second and longer try, because the lab, which follows from a no, takes many minutes to build.
func Reachable(ctx context.Context) error {
	return reachable(ctx, "https://registry-1.docker.io", timeouts.RegistryAnswer)
}

func reachable(ctx context.Context, registry string, timeout time.Duration) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, registry+"/v2/", http.NoBody)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: timeout}).Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		response, err = (&http.Client{Timeout: 3 * timeout}).Do(request)
	}
	if err != nil {
		return fmt.Errorf("%s is unreachable: %w", request.URL.Host, err)
	}
	defer response.Body.Close()
	// A captive portal or a proxy's block page answers too, but not in a registry's words.
	open := response.StatusCode == http.StatusOK && response.Header.Get("Docker-Distribution-Api-Version") != ""
	challenges := response.StatusCode == http.StatusUnauthorized && response.Header.Get("Www-Authenticate") != ""
	if !open && !challenges {
		return fmt.Errorf("%s does not answer as a registry: HTTP %d", request.URL.Host, response.StatusCode)
	}
	return nil
}
