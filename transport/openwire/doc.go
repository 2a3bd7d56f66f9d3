// Package openwire serves ActiveMQ's own protocol, versions 9 to 12, to JMS clients.
//
// It owns the frames and what each command means, and leaves sessions, transactions and
// acks to package jms. We turned down the tight encoding and the object cache: clients
// agree to do without them, and one encoding is half the parser.
//
// A frame has at most the broker's largest message plus socket.SmallFrame, and before a login
// just socket.SmallFrame. No command can contain itself, so only properties nest, and package
// javaio bounds those.
package openwire
