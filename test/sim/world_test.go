//go:build faults

package sim

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc64"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/internal/network/memnet"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
	"github.com/sluicemq/sluice/test/history"
)

const (
	fewestNodes, mostNodes = 3, 5
	// patience is how long a cluster with no faults may take to do anything.
	patience = time.Minute
)

// world is one run: its machines, their links and their clients.
type world struct {
	scenario
	*history.History
	plan     faults.Plan
	logger   *slog.Logger
	links    links
	scars    scars
	machines []*machine
	load     *load
	// web is the operator's client, which no fault touches.
	web *http.Client
	// entries counts those that any node has applied.
	entries atomic.Int64

	mu     sync.Mutex
	report report
}

func (s scenario) run() report {
	w := &world{scenario: s, report: newReport(), logger: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	w.web = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DialContext: w.dialer(address(1, 1))}}
	w.load = newLoad(w)
	w.History = history.New(w.load.promises())
	// A heavy feature would spend all its time on the snapshots of a tiny log.
	w.plan = faults.Plan{TinyLog: !w.load.heavy() && w.dice("log").IntN(4) > 0, Without: s.Without}
	faults.Set(w.plan)

	if w.found() && w.load.start() && w.torment() && w.heal() && w.load.finish() {
		w.report.Findings = w.Check()
	} else {
		w.report.Findings = w.Noticed() // what was not drained would look lost
	}
	w.mu.Lock() // for good, as the nodes run on
	w.report.Events.addAll(w.Totals())
	w.report.Events["seconds of fake time"] = int(time.Since(time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)).Seconds())
	return w.report
}

// found starts the first nodes, and waits for their cluster.
func (w *world) found() bool {
	founders := fewestNodes + max(w.dice("size").IntN(5)-2, 0)
	for i := range mostNodes {
		m := &machine{world: w, name: fmt.Sprint("n", i+1), addr: address(0, i+2), disk: memdisk.New()}
		w.machines = append(w.machines, m)
	}
	for _, m := range w.machines[:founders] {
		m.enlist(founders)
	}
	return w.await(stuck, "founding", w.settled)
}

// address is on loopback, since a node on any other asks for a login.
func address(subnet, host int) netip.Addr {
	return netip.AddrFrom4([4]byte{127, byte(subnet), byte(host >> 8), byte(host)})
}

// dialer dials from whichever host has the address at the time.
func (w *world) dialer(from netip.Addr) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, network, to string) (net.Conn, error) {
		return w.host(from).DialContext(ctx, network, to)
	}
}

func (w *world) host(addr netip.Addr) *memnet.Host { return w.links.fabric.Host(addr) }

// dice returns the seed's own random numbers for one purpose, so that no other purpose can shift them.
func (w *world) dice(purpose ...any) *rand.Rand {
	stream := crc64.Checksum(fmt.Appendln(nil, purpose...), crc64.MakeTable(crc64.ECMA))
	return rand.New(&sharedSource{source: rand.NewPCG(w.Seed, stream)})
}

type sharedSource struct {
	mu     sync.Mutex
	source rand.Source
}

func (s *sharedSource) Uint64() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source.Uint64()
}

func pick[V any](dice *rand.Rand, from []V) V { return from[dice.IntN(len(from))] }

func upTo(dice *rand.Rand, d time.Duration) time.Duration {
	return time.Duration(dice.Int64N(int64(d)))
}

func (w *world) note(change func(*report)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.report)
}

func (w *world) count(event string, n int) { w.note(func(r *report) { r.Events[event] += n }) }

// members lists the machines that belong to the cluster, running or not, but for some.
func (w *world) members(except ...*machine) []*machine {
	return slices.DeleteFunc(slices.Clone(w.machines), func(m *machine) bool { return !m.isMember() || slices.Contains(except, m) })
}

// leader is a machine that takes itself for the leader, or nil.
func (w *world) leader() *machine {
	for _, m := range w.machines {
		if n := m.node(); n != nil {
			if name, _ := n.Leader(); name == m.name {
				return m
			}
		}
	}
	return nil
}

// call uses a node's HTTP API. A refusal comes back as a *client.Error. answer may be nil.
func (w *world) call(m *machine, method, path string, body []byte, answer any) error {
	request, err := http.NewRequest(method, fmt.Sprint("http://", netip.AddrPortFrom(m.addr, httpPort), path), bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := w.web.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := new(client.Error)
		return cmp.Or(json.NewDecoder(response.Body).Decode(refusal), error(refusal))
	}
	if answer == nil {
		answer = new(any)
	}
	return json.NewDecoder(response.Body).Decode(answer)
}

// get asks the leader.
func (w *world) get(path string, answer any) error {
	leader := w.leader()
	if leader == nil {
		return fmt.Errorf("no node leads: %v", w.members())
	}
	return w.call(leader, http.MethodGet, path, nil, answer)
}
