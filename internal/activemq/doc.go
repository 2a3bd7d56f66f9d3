// Package activemq turns an ActiveMQ Classic configuration into Sluice's policy and node
// settings, and lists what it could not carry over. It only translates: reading the file and
// applying the result are left to the command line, and the protocols to the transports.
//
// The file is read into a plain tree in which each setting is marked as it is used, so
// whatever is left is reported. Decoding into structs was turned down, because it drops the
// settings that nobody thought of without a word.
package activemq
