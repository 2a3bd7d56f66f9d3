package conformance

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/testkit"
)

// A client that was given one node outlives it.
func (s suite) discovery(t *testing.T) {
	c := startCluster(t, 3)
	given := c.Leader()
	s.play(t, func(s *scene) {
		r, queue := s.connect(given.Addr(), patient()), s.own("q")
		k := r.consume(queue)
		r.publish(queue, "before").ok()
		s.same("the messages", k.takeAll(1), []string{"before"})
		c.drained(s, queue, 1)

		s.face()
		r.publish(queue, "after").ok()
		s.same("the messages", k.takeAll(1), []string{"after"})
		c.drained(s, queue, 2)
	}, given.Kill)
}

// guide is the script of a mock that tells of these nodes, one list after the other. It confirms a publish, by which a scene knows
// that the client has heard them.
func guide(cluster string, lists ...[]string) func(*peer) {
	return func(p *peer) {
		p.welcome()
		for _, addresses := range lists {
			p.say(frame(fields{"op": "nodes", "cluster": cluster, "addresses": addresses}))
		}
		publish, _ := p.await("publish")
		p.say(frame(fields{"op": "reply", "id": publish.ID, "message_id": 1}))
		p.await("nothing")
	}
}

func silence(*peer) {}

// A client reaches a sound node while its tries of silent ones still go on. It knows only the latest list.
func (s suite) unreachableAddresses(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		former, silent, rude := startMock(s, silence), startMock(s, silence), startMock(s, func(p *peer) { p.Close() })
		waited := make(chan bool, 1)
		sound := startMock(s, func(p *peer) {
			tries := silent.visitors()
			testkit.Offer(waited, len(tries) > 0 && closed(tries[0].ended))
			passOn(p, c.addr())
		})
		m := startMock(s, guide(clusterID(s, c.addr()), []string{former.addr()},
			[]string{"", "not an address", "127.0.0.1:99999", silent.addr(), rude.addr(), sound.addr()}))
		r, queue := s.connect(m.addr()), s.own("q")
		r.publish(queue, "to the mock").ok()
		m.kill()

		r.publish(queue, "to the node").ok()
		c.holds(s, queue, "to the node")
		if <-waited {
			s.Error("the client tried the sound node only once it had given up on the silent one")
		}
		testkit.Equal(s, "connections to an address that is no longer listed", len(former.visitors()), 0)
	})
}

// passOn joins a peer to a real node.
func passOn(p *peer, address string) {
	defer p.Close()
	node, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer node.Close()
	go func() { _, _ = io.Copy(p, node) }() // either side may break off
	_, _ = io.Copy(node, p)
}

// Whoever else has a learned address gets neither the login nor a message, and does not explain the outage.
func (s suite) strangers(t *testing.T) {
	c := s.shared
	const password = "not-for-strangers"
	s.play(t, func(s *scene) {
		answering := func(answer []byte) *mock {
			return startMock(s, func(p *peer) {
				p.next()
				p.say(answer)
			})
		}
		strangers := map[string]*mock{
			"another cluster":   startMock(s, func(p *peer) { passOn(p, c.addr()) }),
			"a nameless one":    answering(frame(fields{"op": "identity"})),
			"one that welcomes": answering(frame(changed(welcome, "cluster", "ours"))),
			"one that refuses":  answering(frame(fields{"op": "close", "code": "unauthenticated", "message": "log in"})),
			"a web server":      answering(httpAnswer),
		}
		var addresses []string
		for _, stranger := range strangers {
			addresses = append(addresses, stranger.addr())
		}
		m := startMock(s, guide("ours", addresses))
		r := s.connect(m.addr(), impatient, fields{"user": "ann", "password": password})
		r.publish(s.own("q"), "").ok()
		m.kill()

		for name, stranger := range strangers {
			if said := stranger.firstVisit(s).said(); !strings.Contains(said, "identify") {
				s.Errorf("%s was sent %q; want identify", name, said)
			}
		}
		r.publish(s.own("q"), "").refused("unavailable", "outcome_unknown")
		if refusal := r.publish(s.own("q"), "").refused("unavailable"); !strings.Contains(refusal.Get("message"), m.addr()) {
			s.Errorf("the error does not name the given node: %v", refusal)
		}
		for name, stranger := range strangers {
			for _, p := range stranger.visitors() {
				if said := p.said(); strings.Contains(said, "hello") || strings.Contains(said, password) || strings.Contains(said, "publish") {
					s.Fatalf("%s was sent %q", name, said)
				}
			}
		}
	})
}

// With TLS, a learned address must have a certificate for that address, and gets nothing in the clear.
func (s suite) learnedOverTLS(t *testing.T) {
	c, dir := s.shared, t.TempDir()
	var roots []byte
	configs := map[string]*tls.Config{}
	const here, elsewhere = "127.0.0.1", "127.0.0.2"
	for _, ip := range []string{here, elsewhere} {
		pair, err := tls.LoadX509KeyPair(certify(t, filepath.Join(dir, ip), ip))
		testkit.Must(t, err)
		configs[ip] = &tls.Config{Certificates: []tls.Certificate{pair}}
		roots = append(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})...)
	}
	ca := filepath.Join(dir, "ca.pem")
	testkit.Must(t, os.WriteFile(ca, roots, 0o600))
	s.play(t, func(s *scene) {
		certified := func(ip string, script func(*peer)) *mock {
			return startMockOn(s, tls.NewListener(listen(s), configs[ip]), script)
		}
		way := relayTo(s, c.addr())
		way.ToServer.Shut()
		misnamed, plain := certified(elsewhere, silence), startMock(s, func(p *peer) { p.say(httpAnswer) })
		sound := certified(here, func(p *peer) { passOn(p, way.Addr()) })
		m := certified(here, guide(clusterID(s, c.addr()), []string{misnamed.addr(), plain.addr(), sound.addr()}))
		r, queue := s.connect("sluices://"+m.addr(), fields{"ca": ca}), s.own("q")
		r.publish(queue, "to the mock").ok()
		m.kill()

		for name, stranger := range map[string]*mock{"a node with another's certificate": misnamed, "one without TLS": plain} {
			if said := stranger.firstVisit(s).said(); strings.Contains(said, "identify") || strings.Contains(said, "hello") {
				s.Errorf("%s was sent %q", name, said)
			}
		}
		way.ToServer.Open()
		r.publish(queue, "to the node").ok()
		c.holds(s, queue, "to the node")
	})
}

// With discover=false a client asks for no list, and uses none that it is sent.
func (s suite) noDiscovery(t *testing.T) {
	s.play(t, func(s *scene) {
		other := startMock(s, silence)
		m := startMock(s, guide("ours", []string{other.addr()}))
		r := s.connect(only(m.addr()), impatient)
		r.publish("q", "").ok()
		m.kill()
		r.publish("q", "").refused("unavailable", "outcome_unknown")
		testkit.Equal(s, "connections to the listed address", len(other.visitors()), 0)

		asked := make(chan bool, 1)
		m = startMock(s, func(p *peer) {
			hello, _ := p.welcome()
			testkit.Offer(asked, hello.Discover)
			p.await("nothing")
		})
		for servers, want := range map[string]bool{only(m.addr()): false, m.addr(): true} {
			s.connect(servers)
			testkit.Equal(s, "discover in the hello for "+servers, testkit.Receive(s, asked), want)
		}
	})
}
