// Package jmsmodel is a message and a destination as JMS sees them, and their translation to and from
// the broker's. The protocols deliver by it, and an operator's filter selects by it, so both read a
// message alike. Sessions, acks and transactions are left to transport/internal/jms.
package jmsmodel
