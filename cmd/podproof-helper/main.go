// Command podproof-helper is the project's own code that runs inside a cluster: the lab driver, Go's resolver as a DNS client,
// faulty nameservers, and the relay to a lab's API server.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/podproof/podproof/internal/helper/faultydns"
	"github.com/podproof/podproof/internal/helper/goresolver"
	"github.com/podproof/podproof/internal/helper/labdriver"
	"github.com/podproof/podproof/internal/helper/relay"
)

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case len(args) > 0 && args[0] == "driver":
		return labdriver.Main(ctx, args[1:], os.Stderr)
	case len(args) > 0 && args[0] == "resolve":
		return goresolver.Main(ctx, args[1:], os.Stdout, os.Stderr)
	case len(args) > 3 && args[0] == "nameservers":
		if err := faultydns.Main(ctx, args[1], args[2], args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	case len(args) == 2 && args[0] == "relay":
		const firstInherited = 3
		fmt.Fprintln(os.Stderr, relay.Serve(ctx, os.NewFile(firstInherited, "listener"), args[1]))
		return 1
	default:
		fmt.Fprintln(os.Stderr, "usage: podproof-helper driver|resolve|nameservers|relay ARGS...")
		return 2
	}
}
