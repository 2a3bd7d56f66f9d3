// Package health keeps what a node knows of how far its own copy of the data can be trusted, and
// so whether it may vote and serve.
//
// Finding damage and mending it are left to packages watch and repair. One stored condition was
// turned down: several can hold at once, and each must come back when a worse one ends.
package health
