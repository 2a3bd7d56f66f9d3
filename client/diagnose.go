package client

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"syscall"
)

// openingSize is how much of a port's first answer it takes to tell which protocol it speaks.
const openingSize = 16

const (
	useClientPort = "check the port: a node's client port is " + defaultPort + " by default"
	useTLS        = "use a sluices:// URL, or trust its certificate with --tls-ca or client.TLS"
)

// diagnose names the slip behind a handshake that failed with err, after the port had sent opening.
func diagnose(err error, opening []byte, secured bool) error {
	if plain, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		const leaveOutTLS = "it does not speak TLS; leave out sluices://, --tls-ca and client.TLS, or start the node with --tls-cert"
		if protocol := protocolOf(plain.RecordHeader[:]); protocol != "" {
			return fmt.Errorf("%s. It is also %s port; %s", leaveOutTLS, protocol, useClientPort)
		}
		return errors.New(leaveOutTLS)
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; use a name that the certificate has, and trust its issuer with --tls-ca or client.TLS", err)
	}
	if protocol := protocolOf(opening); protocol != "" {
		return fmt.Errorf("it is %s port; %s", protocol, useClientPort)
	}
	// Go's TLS hangs up on plain text without a word. Other implementations send an alert.
	const alert = "\x15\x03"
	hungUp := len(opening) == 0 && (errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET))
	if !secured && (hungUp || bytes.HasPrefix(opening, []byte(alert))) {
		return errors.New("it hung up without answering, as a port that needs TLS does; if it has TLS, " + useTLS)
	}
	return err
}

// protocolOf recognises a node's other protocols. The name comes with its article.
func protocolOf(opening []byte) string {
	switch {
	case bytes.HasPrefix(opening, []byte("HTTP")):
		return "an HTTP"
	case bytes.HasPrefix(opening, []byte("ERRO")):
		return "a STOMP"
	case bytes.Contains(opening, []byte("\x01ActiveMQ")):
		return "an OpenWire"
	}
	return ""
}
