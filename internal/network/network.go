// Package network is how a node or a client reaches others.
package network

// Network opens sockets.
type Network any
