package dns

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/podproof/podproof/framework/cluster"
	"github.com/podproof/podproof/framework/rules/resolver"
)

// A case names a faulty nameserver by one of these words. The pod's helper container runs them all, on its loopback.
const silentServer, slowServer, publicServer, lossyServer = "SILENT", "SLOW", "PUBLIC", "LOSSY"

var faultyAddresses = map[string]string{silentServer: "127.0.53.1", slowServer: "127.0.53.2", publicServer: "127.0.53.3", lossyServer: "127.0.53.4"}

func faultOf(word string) resolver.Fault { return resolver.Fault(strings.ToLower(word)) }

func (p podSettings) faulty() bool {
	return slices.ContainsFunc(p.Config.Nameservers, func(word string) bool { return faultyAddresses[word] != "" })
}

// addFaultyServers has the helper container serve in place of idling.
func (p *client) addFaultyServers() {
	upstream := cmp.Or(p.at.server, p.kubelet.ClusterDNS[0])
	// A mark goes straight through, so its time shows how busy the node is.
	command := []string{helperPath, "nameservers", net.JoinHostPort(upstream, "53"), strings.Trim(markLabel, ".")}
	for _, word := range []string{silentServer, slowServer, publicServer, lossyServer} {
		command = append(command, fmt.Sprintf("%s=%s:53", faultOf(word), faultyAddresses[word]))
	}
	at := slices.IndexFunc(p.pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container(cluster.RoleHelper) })
	p.pod.Spec.Containers[at].Command = command
	allowPort53(p.pod)
}

func (p *client) awaitFaultyServers(ctx context.Context) error {
	ask := []string{"nslookup", p.addressType(), "-timeout=1", p.expand(formFullDot.name), faultyAddresses[lossyServer]}
	return p.await(ctx, "the pod's own nameservers reply", cluster.Command{Container: container(cluster.RoleHelper), Args: ask})
}
