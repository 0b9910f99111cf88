package faultydns

import (
	"net"
	"testing"
	"time"

	"github.com/onsi/gomega"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/podproof/podproof/framework/rules/resolver"
)

func queryFor(name string) []byte {
	query, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{{Name: dnsmessage.MustNewName(name), Type: dnsmessage.TypeA}}}).Pack()
	return query
}

// echo stands for the upstream.
func echo(t *testing.T) string {
	socket, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	go func() {
		packet := make([]byte, largestPacket)
		for {
			size, client, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			_, _ = socket.WriteTo(packet[:size], client)
		}
	}()
	return socket.LocalAddr().String()
}

func TestEachFault(t *testing.T) {
	g, upstream, query, mark := gomega.NewWithT(t), echo(t), queryFor("web."), queryFor("mark.")
	with := func(fault resolver.Fault) *server {
		return &server{fault: fault, upstream: upstream, exempt: []byte("mark")}
	}
	g.Expect(with(resolver.Silent).replyTo(t.Context(), query, "a")).To(gomega.BeNil())
	g.Expect(with(resolver.Silent).replyTo(t.Context(), mark, "a")).To(gomega.Equal(mark))

	var denied dnsmessage.Message
	g.Expect(denied.Unpack(with(resolver.Public).replyTo(t.Context(), query, "a"))).To(gomega.Succeed())
	g.Expect(denied.RCode).To(gomega.Equal(dnsmessage.RCodeNameError))

	began := time.Now()
	var late dnsmessage.Message
	g.Expect(late.Unpack(with(resolver.Slow).replyTo(t.Context(), denial(query), "a"))).To(gomega.Succeed())
	g.Expect(late.Header).To(gomega.Equal(dnsmessage.Header{Response: true, Authoritative: true, RCode: dnsmessage.RCodeNameError}))
	g.Expect(time.Since(began)).To(gomega.BeNumerically(">=", slowDelay))

	lossy := with(resolver.Lossy)
	lossy.awaiting.Store("a", true)
	g.Expect(lossy.replyTo(t.Context(), query, "a")).To(gomega.BeNil())
	for range 2 {
		g.Expect(lossy.replyTo(t.Context(), query, "b")).To(gomega.Equal(query))
	}
}
