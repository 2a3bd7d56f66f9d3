package tcp_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/transport/internal/jms/jmstest"
	"github.com/sluicemq/sluice/transport/stomp"
	"github.com/sluicemq/sluice/transport/tcp"
)

// loopback is a server on the machine's own network.
type loopback struct {
	net.Dialer
	addr string
}

func (l *loopback) Addr() string { return l.addr }

func TestAClientThatAnOperatorDisconnectsHearsWhy(t *testing.T) {
	b := jmstest.Setup{NewServer: stomp.NewServer, Policy: "{}"}.OnSockets(t).Broker
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	server, served := &tcp.Server{Broker: b}, make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		testkit.Must(t, server.Close())
		testkit.Must(t, <-served)
	})

	p := greeted(t, &loopback{addr: listener.Addr().String()}, time.Minute)
	for c := range b.Connections(broker.ConnectionID{}, broker.ConnectionFilter{}) {
		testkit.Equal(t, "the address", c.Login.Remote, p.LocalAddr().String())
		b.Disconnect(c.ID)
	}
	if why := p.expectClose("canceled").Message; !strings.Contains(why, "an operator closed this connection") {
		t.Errorf("the client was told %q", why)
	}
}
