// Package stomp serves STOMP 1.0 to 1.2, with ActiveMQ's destinations and headers.
//
// It owns the frames and what each means, and leaves sessions, transactions and acks to package jms,
// and the XML and JSON of a transformation to package xstream. We turned down closing the connection
// after every ERROR, which the specification asks for: ActiveMQ's clients expect to go on after a
// refused send.
//
// A frame has at most 1,024 headers in 64 KiB, and a body of at most the broker's largest
// message. Nothing in it nests, except a selector and a transformed body, which their packages bound.
package stomp
