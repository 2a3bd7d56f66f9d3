// Package javaio is Java's binary forms: DataOutput's numbers and strings, and the typed
// maps in which ActiveMQ keeps a message's properties.
//
// A type lists its fields once, to a Coder that either writes or reads them, so the two
// directions cannot drift apart. Java's object serialization is left alone: it runs code.
package javaio
