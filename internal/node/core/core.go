// Package core wires together all of a node that has no port: its replica, logins, broker,
// observer and operators' requests. Package node adds the protocols.
package core

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"sync"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/schedule"
	"github.com/sluicemq/sluice/internal/special"
)

// Config is a node's own settings.
type Config struct {
	Cluster cluster.Config
	Broker  broker.Config
	Auth    auth.Config
	// Halt ends the process when the state cannot be read or written or Apply panics, and must not
	// return. The default logs the cause and exits.
	Halt func(cause error)
	// Hooks let a test watch the replica.
	Hooks replica.Hooks
}

// Core is a running node's parts, each of which may use only those above it.
type Core struct {
	Replica  *replica.Replica
	Auth     *auth.Authenticator
	Broker   *broker.Broker
	Observer *observe.Observer
	Admin    *admin.Service
	Special  *special.Destinations

	stop       context.CancelFunc
	background sync.WaitGroup
	closeOnce  sync.Once
}

// Open starts a node. It does not wait for a leader. Auth.AwaitUsers must follow, unless the
// node is on loopback with no AdminPassword.
func Open(config Config) (*Core, error) {
	logger := cmp.Or(config.Cluster.Logger, slog.Default())
	config.Cluster.Logger = logger
	if config.Halt == nil {
		config.Halt = func(cause error) {
			logger.Error("this node cannot go on", "error", cause)
			os.Exit(1)
		}
	}
	if err := config.Broker.Complete(); err != nil {
		return nil, err
	}
	r, err := replica.Open(config.Cluster, config.Halt)
	if err != nil {
		return nil, err
	}
	c, counters := &Core{Replica: r}, observe.NewCounters()
	c.Auth = auth.New(config.Auth, config.Cluster.Bind, r, logger)
	c.Broker = broker.New(config.Broker, r, c.Auth, counters)
	c.Observer = observe.New(r, c.Broker, counters)
	c.Admin = admin.New(r, c.Auth, c.Broker, c.Observer, logger)
	c.Special = special.New(r, c.Broker, logger)
	r.Watch(config.Hooks)
	if err := r.Start(); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	c.stop = stop
	c.background.Go(func() { c.Admin.Run(ctx) })
	c.background.Go(func() { c.Broker.Run(ctx) })
	c.background.Go(func() { c.Observer.Run(ctx) })
	c.background.Go(func() { schedule.Run(ctx, r, logger) })
	c.background.Go(func() { c.Special.Run(ctx) })
	return c, nil
}

// Close hands over leadership and stops.
func (c *Core) Close() error { return c.shutDown(c.Replica.Host().Close) }

// Kill stops as a crash would, for tests.
func (c *Core) Kill() {
	c.Replica.Host().Kill()
	_ = c.shutDown(func() error { return nil }) // a crash reports nothing
}

func (c *Core) shutDown(leave func() error) (err error) {
	c.closeOnce.Do(func() {
		c.stop()
		c.background.Wait()
		c.Broker.Close()
		err = c.Replica.Close(leave)
	})
	return err
}
