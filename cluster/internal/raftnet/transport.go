package raftnet

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/internal/peer"
)

const (
	rpcTimeout = 10 * time.Second
	// poolSize covers an append, a heartbeat and a commit notice at once.
	poolSize = 3
	// readIdle frees a follower whose leader stalls in the middle of a snapshot, which is
	// read on Raft's main loop.
	readIdle = 10 * time.Second
)

// Address is a node's address in Raft's configuration. It holds no host, which may change;
// it holds the name, so that a member that is down can still be named.
func Address(id, name string) raft.ServerAddress { return raft.ServerAddress(id + "/" + name) }

// Name returns the name in an Address.
func Name(address raft.ServerAddress) string {
	_, name, _ := strings.Cut(string(address), "/")
	return name
}

// Config ties a transport to its node.
type Config struct {
	Link    *peer.Link
	Address raft.ServerAddress
	// Room blocks until the state machine can take more entries or ctx ends, and reports
	// which. Given an ended context it only looks.
	Room func(ctx context.Context) bool
	// PrecedesLog reports whether an entry is in a snapshot, and the log starts right after it.
	PrecedesLog func(index uint64) bool
	// Holds reports whether this node has an entry of the given term, or a snapshot that reaches it.
	Holds func(index, term uint64) bool
	// MayElect reports whether this node may help to elect, in a term, a node whose log has the
	// given end. That node may be this one.
	MayElect func(term, lastTerm, lastIndex uint64) bool
	// Resnapshot asks for a later snapshot. It must not block.
	Resnapshot func()
	Logger     hclog.Logger
}

// Raft is what the transport needs to know of the *raft.Raft that uses it.
type Raft interface {
	State() raft.RaftState
	CurrentTerm() uint64
	CommitIndex() uint64
	GetConfiguration() raft.ConfigurationFuture
}

// Transport is a raft.Transport. By embedding it keeps pre-vote, which Raft looks for.
type Transport struct {
	*raft.NetworkTransport
	config   Config
	ctx      context.Context
	stop     context.CancelFunc
	raft     Raft
	attached chan struct{}

	inbox    chan raft.RPC
	arrivals arrivals

	mu        sync.Mutex
	followers map[raft.ServerID]*follower
}

// New returns a transport that stays quiet until Attach.
func New(config Config) *Transport {
	t := &Transport{
		config: config, attached: make(chan struct{}),
		inbox: make(chan raft.RPC), followers: map[raft.ServerID]*follower{},
	}
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  stream{config.Link, config.Address},
		Logger:                  config.Logger,
		MaxPool:                 poolSize,
		MaxRPCsInFlight:         1,
		Timeout:                 rpcTimeout,
		MsgpackUseNewTimeFormat: true,
	})
	return t
}

// Attach completes the transport, which Raft needs before it can itself exist.
func (t *Transport) Attach(r Raft) {
	t.raft = r
	close(t.attached)
	go t.relay()
}

// Close stops the transport and its link.
func (t *Transport) Close() error {
	t.stop()
	return t.NetworkTransport.Close()
}

// SetHeartbeatHandler declines the fast path.
func (t *Transport) SetHeartbeatHandler(handler func(raft.RPC)) {
	if faults.FastHeartbeats() {
		t.NetworkTransport.SetHeartbeatHandler(handler)
	}
}

// EncodePeer is where a test pauses a leader that is building an append.
func (t *Transport) EncodePeer(id raft.ServerID, address raft.ServerAddress) []byte {
	faults.PauseAppend(Name(address))
	return t.NetworkTransport.EncodePeer(id, address)
}

// pastStale repeats an RPC that may have failed only because a pooled connection had been
// closed. Raft asks for each vote once, so one stale connection would cost an election.
func pastStale(rpc func() error) (err error) {
	for range poolSize + 1 {
		var undialled dialError
		var network net.Error
		if err = rpc(); err == nil || errors.As(err, &undialled) || errors.As(err, &network) && network.Timeout() {
			break
		}
	}
	return err
}

type dialError struct{ error }

func (e dialError) Unwrap() error { return e.error }

// stream is the peer link as a raft.StreamLayer.
type stream struct {
	link    *peer.Link
	address raft.ServerAddress
}

func (s stream) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	id, _, _ := strings.Cut(string(address), "/")
	conn, err := s.link.Dial(context.Background(), id, peer.Raft)
	if err != nil {
		return nil, dialError{err}
	}
	return patientConn{conn}, nil
}

// patientConn starts an RPC's timeout when its request has been sent. Raft starts it
// before, so on a slow link a large entry would time out and be resent for ever. Sending
// is still bounded, as the link fails a write that makes no progress.
type patientConn struct{ *peer.Conn }

func (c patientConn) SetDeadline(deadline time.Time) error {
	c.SetReadIdle(max(time.Until(deadline), rpcTimeout))
	return nil
}

func (s stream) Accept() (net.Conn, error) {
	conn, err := s.link.Accept(peer.Raft)
	if err != nil {
		return nil, err
	}
	conn.SetReadIdle(readIdle)
	return conn, nil
}

func (s stream) Close() error    { return s.link.Close() }
func (s stream) Addr() net.Addr  { return s }
func (s stream) Network() string { return "sluice" }
func (s stream) String() string  { return string(s.address) }
