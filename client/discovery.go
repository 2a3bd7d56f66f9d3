package client

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sluicemq/sluice/transport/wire"
)

var errStranger = errors.New("it is not a node of this cluster")

// endpoint is an address to dial.
type endpoint struct {
	address string
	// cluster is set for an address that was learned, where a node must name it before the client logs in.
	cluster string
}

func (l *link) onNodes(f *wire.Nodes) {
	c := l.client
	if c.link != l || !c.hello.Discover {
		return
	}
	if c.cluster != "" && c.cluster != f.Cluster {
		c.report(fmt.Errorf("%s now belongs to another cluster, which the client uses from here on; "+
			"unless yours was restored or started anew, check the address", l.address))
	}
	c.cluster, c.learned = f.Cluster, nil
	for _, listed := range f.Addresses[:min(len(f.Addresses), wire.MaxAddresses)] {
		if address, err := withPort(listed); err == nil && f.Cluster != "" && !slices.Contains(c.addresses, address) {
			c.learned = append(c.learned, endpoint{address, f.Cluster})
		}
	}
}

// endpointsAfter lists where to look for a successor: the given addresses before the learned ones, and of
// each kind those after the lost one first.
func (c *Client) endpointsAfter(lost endpoint) []endpoint {
	given := make([]endpoint, len(c.addresses))
	for i, address := range c.addresses {
		given[i].address = address
	}
	i, j := slices.Index(given, lost)+1, slices.Index(c.learned, lost)+1
	return slices.Concat(given[i:], given[:i], c.learned[j:], c.learned[:j])
}

// identify keeps the login, and all that would follow it, from whoever else has a learned address.
func (l *link) identify() error {
	op, err := l.open(&wire.Identify{})
	var identity wire.Identity
	if err == nil && (op != wire.OpIdentity || l.reader.Decode(&identity) != nil || identity.Cluster != l.cluster) {
		return errStranger
	}
	return err
}
