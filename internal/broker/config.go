package broker

import (
	"cmp"
	"fmt"

	"github.com/sluicemq/sluice/limits"
)

// The defaults of a Config.
const (
	DefaultMemoryLimit    = 256 << 20
	DefaultProducerShare  = 60
	DefaultMaxMessage     = 4 << 20
	DefaultMaxConnections = 20_000
	DefaultMaxUnacked     = 1_000_000
)

const (
	minMemoryLimit    = 1 << 20
	largestMaxMessage = 32 << 20
	// transactionBytes is the limit on a transaction, unless one message may be larger.
	transactionBytes = 16 << 20
)

// Config is a broker's settings. A zero field means its default.
type Config struct {
	// MemoryLimit is split between producers, who get ProducerShare percent, and consumers.
	MemoryLimit   int64
	ProducerShare int
	// MaxMessage bounds a message's body.
	MaxMessage     int
	MaxConnections int
	// MaxUserConnections bounds each user's share of those; 0 means no bound.
	MaxUserConnections int
	// MaxUnacked bounds the messages that one consumer holds. Every node keeps a record of each in memory.
	MaxUnacked int
}

// Complete fills in the defaults, and checks the rest.
func (c *Config) Complete() error {
	c.MemoryLimit = cmp.Or(c.MemoryLimit, DefaultMemoryLimit)
	c.ProducerShare = cmp.Or(c.ProducerShare, DefaultProducerShare)
	c.MaxMessage = cmp.Or(c.MaxMessage, DefaultMaxMessage)
	c.MaxConnections = cmp.Or(c.MaxConnections, DefaultMaxConnections)
	c.MaxUnacked = cmp.Or(c.MaxUnacked, DefaultMaxUnacked)
	switch {
	case c.MemoryLimit < minMemoryLimit:
		return fmt.Errorf("a memory limit of %s is too small; give at least %s", limits.Size(c.MemoryLimit), limits.Size(minMemoryLimit))
	case c.ProducerShare < 1 || c.ProducerShare > 99:
		return fmt.Errorf("a producer share of %d leaves one side nothing; give a percentage from 1 to 99", c.ProducerShare)
	case c.MaxMessage < 0 || c.MaxMessage > largestMaxMessage:
		return fmt.Errorf("the largest message cannot be %s; give at most %s", limits.Size(c.MaxMessage), limits.Size(largestMaxMessage))
	}
	return nil
}
