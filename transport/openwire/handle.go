package openwire

import (
	"io"
	"maps"
	"strings"
	"time"

	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
	"github.com/sluicemq/sluice/transport/internal/request"
)

// reconnectPause slows a failover client, which otherwise tries again at once.
const reconnectPause = 200 * time.Millisecond

// handle carries out a command. An error ends the connection.
func (c *connection) handle(cmd command) error {
	switch cmd.kind() {
	case kindShutdown:
		return io.EOF
	case kindResponse, kindExceptionResponse: // a failover client sends a stray one
		return nil
	case kindKeepAlive:
		if cmd.head().wantsAnswer {
			c.queue(&bare{of: kindKeepAlive})
		}
		return nil
	case kindConnectionControl, kindSessionInfo:
		c.answer(cmd, plainException)(nil)
		return nil
	}
	if info, ok := cmd.(*connectionInfo); ok {
		return c.login(info)
	}
	done := c.answer(cmd, plainException)
	if c.link == nil {
		done(c.outsideLogin(cmd.kind()))
		return nil
	}
	switch cmd := cmd.(type) {
	case *message:
		c.send(cmd, cmd.fault)
	case *ack:
		c.ack(cmd, done)
	case *pull:
		c.link.Consumers.Pull(cmd.consumer.String(), cmd.wait())
		done(nil)
	case *transactionInfo:
		c.transact(cmd, done)
	case *producerInfo:
		done(c.addProducer(cmd))
	case *consumerInfo:
		c.subscribe(cmd, done)
	case *consumerControl:
		c.link.Consumers.Resume(cmd.consumer.String(), int(cmd.prefetch))
		done(nil)
	case *destinationInfo:
		done(c.changeDestination(cmd))
	case *unsubscribe:
		done(c.link.Consumers.Unsubscribe(cmd.durable))
	case *remove:
		c.remove(cmd, done)
	case *bare:
		if cmd.of == kindBrokerInfo {
			return c.fail(refusal.New(refusal.BadRequest, "networks of brokers are not supported; add nodes to the cluster"))
		}
		done(refusal.New(refusal.BadRequest, "OpenWire commands of type %d are not supported", cmd.of))
	default:
		return c.fail(refusal.New(refusal.BadRequest, "the wire format is agreed already"))
	}
	return nil
}

// outsideLogin is the answer to a command that comes while nobody is logged in.
func (c *connection) outsideLogin(of kind) *refusal.Error {
	switch {
	case of == kindRemove: // it closes after a refused login
		return nil
	case c.loggedOut:
		return refusal.New(refusal.BadRequest, "a command of type %d came after the connection was closed; open another", of)
	}
	return refusal.New(refusal.Unauthenticated, "a command of type %d came before a login; connect first", of)
}

func (c *connection) login(info *connectionInfo) error {
	if c.link != nil && info.connection != c.id {
		c.answer(info, plainException)(refusal.New(refusal.BadRequest, "this socket has a connection already; open a socket for each"))
		return nil
	}
	if c.link != nil {
		// A failover client sends its first login twice if it was connecting meanwhile.
		c.answer(info, plainException)(nil)
		return nil
	}
	c.id, c.loggedOut = info.connection, false
	link, err := c.socket.Open(jms.Client{
		Login: auth.Login{User: info.user, Password: info.password, Protocol: "openwire"},
		ID:    info.clientID, Connection: info.connection.connection, Resends: info.failsOver, Reconnected: info.reconnected,
		Failed: func(err *refusal.Error) {
			// A failover client just moves on from a node's troubles, but it should hear of an operator's act.
			if !info.failsOver || err.Code == refusal.Canceled {
				c.report(err)
			}
		},
	})
	if err != nil && (info.reconnected || info.failsOver && err.Code == refusal.Unavailable) {
		time.Sleep(reconnectPause)
		return err
	}
	c.link, c.failsOver, c.windowed, c.adviser = link, info.failsOver, map[id]bool{}, id{}
	c.answer(info, plainException)(err)
	return nil
}

func (c *connection) transact(info *transactionInfo, done request.Done) {
	switch name := info.transaction.String(); {
	case info.transaction.kind == kindXATransaction, info.step == recoverAll:
		c.transactXA(info)
	case info.transaction.kind != kindLocalTransaction:
		done(refusal.New(refusal.BadRequest, "step %d of a transaction names none; give its id", info.step))
	case info.step == begin:
		done(c.link.Transactions.Begin(name))
	case info.step == commit:
		c.link.Transactions.Commit(name, c.answer(info, rollbackException))
	case info.step == rollback:
		// After a failover it rolls back what this node never saw, so there is no refusal.
		c.link.Transactions.Rollback(name, func(*refusal.Error) { done(nil) })
	default:
		done(refusal.New(refusal.BadRequest, "a local transaction has no step %d; use an XA transaction", info.step))
	}
}

func (c *connection) changeDestination(info *destinationInfo) *refusal.Error {
	switch {
	case info.destination.IsTemporary() && info.remove:
		return c.link.Temporaries.Delete(info.destination)
	case info.destination.IsTemporary():
		return c.link.Temporaries.Create(info.destination)
	case info.remove:
		return c.link.Destroy(info.destination)
	}
	return nil // a queue exists from its first use
}

func (c *connection) remove(r *remove, done request.Done) {
	name, stopping := r.object.String(), false
	switch r.object.kind {
	case kindConsumerID:
		if r.object == c.adviser {
			c.link.Temporaries.Watch(nil)
		}
		if c.link.Branches.StopLater(name, r.lastSeen) {
			break
		}
		stopping = c.link.Consumers.Stop(func(consumer string) bool { return consumer == name }, r.lastSeen, done)
	case kindProducerID:
		delete(c.windowed, r.object)
		c.link.Producers.Remove(r.object.member())
	case kindSessionID:
		c.link.Producers.RemoveSession(r.object.session)
		maps.DeleteFunc(c.windowed, func(producer id, _ bool) bool { return producer.session == r.object.session })
		stopping = c.link.Consumers.Stop(func(consumer string) bool { return strings.HasPrefix(consumer, name) }, r.lastSeen, done)
	case kindConnectionID:
		c.link.Consumers.StopAll(r.lastSeen)
		c.loggedOut = true
		done(c.closeLink())
		return
	}
	if !stopping {
		done(nil)
	}
}
