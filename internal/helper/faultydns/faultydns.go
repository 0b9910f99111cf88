// Package faultydns runs nameservers that are faulty on purpose, beside a DNS client in its pod.
package faultydns

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sync/errgroup"

	"github.com/podproof/podproof/framework/rules/resolver"
)

const (
	slowDelay = 200 * time.Millisecond
	// A lossy server holds each query for so long that a second one, sent along with it, finds it there.
	lossyDelay      = 50 * time.Millisecond
	upstreamTimeout = 5 * time.Second
	largestPacket   = 4096
)

// Main serves each FAULT=ADDRESS until ctx ends. A query that holds the exempt text always goes straight to the upstream.
func Main(ctx context.Context, upstream, exempt string, servers []string) error {
	// All listen before any serves, so that one reply shows that all are up.
	var all []*server
	for _, arg := range servers {
		fault, address, _ := strings.Cut(arg, "=")
		socket, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address)
		if err != nil {
			return fmt.Errorf("start the %s nameserver: %w", fault, err)
		}
		defer socket.Close()
		all = append(all, &server{fault: resolver.Fault(fault), socket: socket, upstream: upstream, exempt: []byte(exempt)})
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range all {
		group.Go(func() error { return s.serve(ctx) })
	}
	return group.Wait()
}

type server struct {
	fault    resolver.Fault
	socket   net.PacketConn
	upstream string
	exempt   []byte
	// awaiting holds the clients' sockets that a lossy server owes a reply.
	awaiting sync.Map
}

func (s *server) serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, func() { _ = s.socket.Close() })()
	for {
		query := make([]byte, largestPacket)
		size, client, err := s.socket.ReadFrom(query)
		if ctx.Err() != nil {
			return nil
		} else if err != nil {
			return err
		}
		go func() {
			// A client takes a failure here for one more lost packet.
			if reply := s.replyTo(ctx, query[:size], client.String()); reply != nil {
				_, _ = s.socket.WriteTo(reply, client)
			}
		}()
	}
}

func (s *server) replyTo(ctx context.Context, query []byte, client string) []byte {
	switch {
	case bytes.Contains(query, s.exempt):
	case s.fault == resolver.Silent:
		return nil
	case s.fault == resolver.Public:
		return denial(query)
	case s.fault == resolver.Slow:
		time.Sleep(slowDelay)
		return asAuthority(s.forward(ctx, query))
	case s.fault == resolver.Lossy:
		if _, collides := s.awaiting.LoadOrStore(client, true); collides {
			return nil
		}
		defer s.awaiting.Delete(client)
		time.Sleep(lossyDelay)
	}
	return s.forward(ctx, query)
}

func (s *server) forward(ctx context.Context, query []byte) []byte {
	upstream, err := new(net.Dialer).DialContext(ctx, "udp", s.upstream)
	if err != nil {
		return nil
	}
	defer upstream.Close()
	_ = upstream.SetDeadline(time.Now().Add(upstreamTimeout))
	_, _ = upstream.Write(query) // The read then fails too.
	reply := make([]byte, largestPacket)
	size, err := upstream.Read(reply)
	if err != nil {
		return nil
	}
	return reply[:size]
}

func denial(query []byte) []byte {
	var message dnsmessage.Message
	if message.Unpack(query) != nil {
		return nil
	}
	message.Response, message.RecursionAvailable, message.RCode, message.Additionals = true, true, dnsmessage.RCodeNameError, nil
	reply, _ := message.Pack() // Nil is no reply.
	return reply
}

// asAuthority gives a reply the flags that CoreDNS sets for a Service. A cluster's DNS may be another server, or a cache.
func asAuthority(reply []byte) []byte {
	var message dnsmessage.Message
	if message.Unpack(reply) != nil {
		return nil
	}
	message.Authoritative, message.RecursionAvailable = true, false
	reply, _ = message.Pack() // Nil is no reply.
	return reply
}
