// Package jms is what OpenWire and STOMP share: ActiveMQ's idea of a connection, a
// transaction and an ack, and its translation onto a broker session. Messages are package jmsmodel's.
//
// A [Server] accepts Sockets. A protocol reads frames from one, opens a [Link] when the client
// logs in, and calls one of the link's parts for each frame. Bytes on the wire are left to the
// protocols; timeouts, windows and buffers to packages socket, send and transaction; and limits,
// pacing and rights to the broker.
//
// We turned down ActiveMQ's own arrangement, in which STOMP is rewritten into OpenWire commands:
// each would inherit the other's oddities.
package jms
