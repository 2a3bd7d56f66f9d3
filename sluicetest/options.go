package sluicetest

import "log/slog"

// Option changes how a cluster starts.
type Option func(*options)

type options struct {
	nodes       int
	memoryLimit int64
	maxMessage  int
	logStore    string
	policy      string
	inMemory    bool
	logger      *slog.Logger
}

// Nodes sets the size of the cluster, which is 3 by default. One node starts fastest.
func Nodes(count int) Option { return func(o *options) { o.nodes = count } }

// InMemory is for a test inside synctest.Test. It puts the nodes on a network in memory, so that
// they run on the test's fake clock. Only the cluster's own Dial, DialContext and HTTPClient reach
// them. Their files are in memory too, unless the LogStore is "bolt".
func InMemory() Option { return func(o *options) { o.inMemory = true } }

// MemoryLimit is each node's --memory-limit.
func MemoryLimit(bytes int64) Option { return func(o *options) { o.memoryLimit = bytes } }

// MaxMessage is each node's --max-message.
func MaxMessage(bytes int) Option { return func(o *options) { o.maxMessage = bytes } }

// LogStore is each node's --log-store: "wal", the default, or "bolt".
func LogStore(name string) Option { return func(o *options) { o.logStore = name } }

// Policy starts the cluster with a policy, as [Cluster.Apply] takes it.
func Policy(yaml string) Option { return func(o *options) { o.policy = yaml } }

// Logger receives the nodes' logs. By default [New] passes warnings and errors to the test's
// output, and [Start] discards everything.
func Logger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }
