// Package socket is the connection under every protocol that has sessions. It accepts clients,
// bounds those that have not logged in, and bounds how long and with how much memory any client
// may keep the node reading or writing. It sends heartbeats, and closes so that the last frame
// arrives.
//
// It knows no frame format. Each protocol parses and encodes its own, and chooses the timeouts.
//
// We turned down a goroutine that does all of a connection's writing: each batch would cost a
// hand-off, and a queue in front of it would need a bound of its own. Whoever has frames writes
// them, and so is held up by a client that does not read.
package socket
