// Package advisory serves ActiveMQ's advisory topics.
//
// An advisory is never published. The node of a subscriber makes it: from the effects of the entries that it applies
// anyway, if it is about a destination or a message, and by asking the other nodes, if it is about a connection, a consumer or
// a producer. So advisories write nothing to the log, cost nothing while nobody subscribes, and are sifted by the
// rights of each subscriber.
//
// We turned down real topics. Every node would have to know who subscribes, all subscribers would see the same, and a
// node that died could not announce the end of its clients.
package advisory
