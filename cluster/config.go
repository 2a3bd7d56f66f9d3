package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"regexp"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/faults"
	"github.com/sluicemq/sluice/cluster/group"
	"github.com/sluicemq/sluice/cluster/internal/gossip"
	"github.com/sluicemq/sluice/cluster/internal/rescue"
	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/internal/network"
)

// DefaultVoters is how many nodes vote unless Config says otherwise.
const DefaultVoters = 5

// DefaultGossipPort is where a node is looked for if Config.Join names no port.
const DefaultGossipPort = gossip.DefaultPort

// Examiner reads a state machine's files without running it.
type Examiner = rescue.Examiner

// Config describes a node.
type Config struct {
	// Name is what people call the node. It is unique in a cluster.
	Name string
	Dir  string
	// Bind is the address to listen on; the zero value means 127.0.0.1.
	Bind netip.Addr
	// Advertise is the host that other nodes dial, if it is not Bind.
	Advertise string
	// ClientAddresses is where clients reach this node, as host:port. An empty host stands for the advertised address.
	ClientAddresses []string
	// PeerPort and GossipPort are any free port when 0.
	PeerPort, GossipPort int
	// Join lists other nodes as host or host:gossipPort. It may include this one.
	Join []string
	// Expect is how many new nodes found a cluster together. With 0, a node founds one
	// alone if Join is empty and otherwise waits to be admitted to one.
	Expect int
	// Voters is the most nodes that vote; 0 means DefaultVoters.
	Voters int
	// Secret is shared by all nodes. If empty, a node that joins nobody keeps one in Dir.
	Secret []byte
	// LogStore is "wal" or "bolt". If empty it is what Dir already uses, or else "wal".
	LogStore string
	// Level numbers the set of commands that this build can apply. See group.Group.Level.
	Level uint32
	// Version and Tags are shown in Member.
	Version string
	Tags    map[string]string
	Logger  *slog.Logger
	// Network, Files and WallClock are the machine's own if nil. The "bolt" log store needs its own
	// files, and a directory that was made on those opens on no others.
	Network   network.Network
	Files     vfs.FS
	WallClock func() time.Time
	// Examiner reads the files of the machine that Start is to be given.
	Examiner Examiner
	// Damage is why the last run stopped, if Err matched datadir.ErrDamaged. The node then opens
	// none of its data, and waits to be rebuilt.
	Damage string

	// Tests scale this down.
	retention group.Retention
}

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,127}$`)

// complete checks a Config and fills in its defaults.
func (c *Config) complete() (seeds []gossip.Seed, err error) {
	switch {
	case !validName.MatchString(c.Name):
		return nil, fmt.Errorf("node name %q: use up to 128 letters, digits, dots, dashes and underscores", c.Name)
	case c.Dir == "":
		return nil, errors.New("a node needs a data directory")
	case c.Examiner == nil:
		return nil, errors.New("a node needs an examiner for its state")
	case c.Expect < 0 || c.Voters < 0:
		return nil, fmt.Errorf("expecting %d nodes with %d voters: neither can be negative", c.Expect, c.Voters)
	case min(c.PeerPort, c.GossipPort) < 0 || max(c.PeerPort, c.GossipPort) > math.MaxUint16:
		return nil, fmt.Errorf("peer port %d, gossip port %d: ports run from 0 to 65535", c.PeerPort, c.GossipPort)
	case c.LogStore != "" && c.LogStore != raftlog.WAL && c.LogStore != raftlog.Bolt:
		return nil, fmt.Errorf("log store %q: choose %s or %s", c.LogStore, raftlog.WAL, raftlog.Bolt)
	case len(c.Secret) == 0 && (len(c.Join) > 0 || c.Expect > 1):
		return nil, errors.New("joining other nodes needs a cluster secret; give every node the same secret file")
	}
	for _, text := range c.Join {
		seed, err := gossip.ParseSeed(text, uint16(cmp.Or(c.GossipPort, gossip.DefaultPort)))
		if err != nil {
			return nil, err
		}
		seeds = append(seeds, seed)
	}
	if len(seeds) == 0 {
		c.Expect = max(c.Expect, 1)
	}
	c.Bind = cmp.Or(c.Bind, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	c.Voters = cmp.Or(c.Voters, DefaultVoters)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.WallClock == nil {
		c.WallClock = time.Now
	}
	return seeds, nil
}

// agreeWith settles what the directory and the Config must agree on. It returns the secret if that
// is the directory's.
func (c *Config) agreeWith(dir *datadir.Dir) (keptSecret []byte, err error) {
	stored := dir.Identity().LogStore
	c.LogStore = cmp.Or(c.LogStore, stored, raftlog.WAL)
	if stored != "" && stored != c.LogStore {
		return nil, fmt.Errorf("data directory %s keeps its log in %s, not %s; leave the log store unset, or replace this node with an empty one",
			c.Dir, stored, c.LogStore)
	}
	if err := (raftlog.Config{Files: dir.Files(), Dir: dir.Path(datadir.Log), Kind: c.LogStore}).Check(); err != nil || len(c.Secret) > 0 {
		return nil, err
	}
	c.Secret, err = dir.KeptSecret()
	return c.Secret, err
}

// guessLogTime is for a node that has yet to hear it.
func (c *Config) guessLogTime() time.Time { return c.WallClock().Add(faults.ClockStep(c.Name)) }

// libraryLogger shows Raft's log at debug level only: it calls each missed heartbeat an
// error, and the node itself reports what an operator needs.
func libraryLogger(logger *slog.Logger) hclog.Logger {
	standard := slog.NewLogLogger(logger.Handler(), slog.LevelDebug)
	return hclog.FromStandardLogger(standard, &hclog.LoggerOptions{Name: "raft", Level: hclog.Info})
}
