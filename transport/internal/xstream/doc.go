// Package xstream is the XML and JSON in which ActiveMQ shows a map or an advisory to a STOMP client:
// those of the XStream library, and of its Jettison driver.
//
// Both spell one tree of Elements, so a map is translated once, to and from that tree. We turned down
// XStream's other half, which builds any Java class that a document names: it runs code.
package xstream
