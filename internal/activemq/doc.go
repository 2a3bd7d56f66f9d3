// Package activemq turns an ActiveMQ Classic configuration into Sluice's policy, users and node
// settings, and lists what it could not carry over. It only translates: applying the result is
// left to the command line, and the protocols to the transports.
//
// The file is read into a plain tree in which each setting is marked as it is used, so
// whatever is left is reported. Decoding into structs was turned down, because it drops the
// settings that nobody thought of without a word.
//
// Any value may be a password, so no omission or error quotes one that it has not recognized.
package activemq
