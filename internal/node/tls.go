package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"
	"time"
)

const (
	// certificateLife is how long one reading of the files serves new connections.
	certificateLife  = time.Second
	handshakeTimeout = 10 * time.Second
)

// certificate is a key pair that follows its files. They are read again when a client connects,
// which needs neither a signal nor a watch that a replaced symbolic link would slip past.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	pair atomic.Pointer[tls.Certificate]
	// Whoever sets looking has the rest to itself. Other clients go on with the pair as it is.
	looking atomic.Bool
	readAt  time.Time
	failing bool
}

func loadCertificate(certFile, keyFile string, logger *slog.Logger) (*certificate, error) {
	c := &certificate{certFile: certFile, keyFile: keyFile, logger: logger}
	return c, c.read()
}

func (c *certificate) read() error {
	c.readAt = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return fmt.Errorf("the certificate %q with the key %q cannot be used: %w; give --tls-cert and --tls-key a matching pair of PEM files",
			c.certFile, c.keyFile, err)
	}
	if old := c.pair.Swap(&pair); old == nil || !old.Leaf.Equal(pair.Leaf) {
		c.logger.Info("serving a certificate", "file", c.certFile, "expires", pair.Leaf.NotAfter)
	}
	return nil
}

// current keeps the last good pair while the files are bad, as when only one is replaced yet.
func (c *certificate) current(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if !c.looking.CompareAndSwap(false, true) {
		return c.pair.Load(), nil
	}
	defer c.looking.Store(false)
	if time.Since(c.readAt) >= certificateLife {
		err := c.read()
		if err != nil && !c.failing {
			c.logger.Warn("keeping the old certificate", "error", err)
		}
		c.failing = err != nil
	}
	return c.pair.Load(), nil
}

// secure makes l speak TLS.
func (c *certificate) secure(l net.Listener, alpn []string) net.Listener {
	return tlsListener{l, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.current, NextProtos: alpn}}
}

// tlsListener bounds each handshake. Left to the first write, as in OpenWire's greeting, it
// would wait for the client under no read deadline.
type tlsListener struct {
	net.Listener
	config *tls.Config
}

func (l tlsListener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	conn := tls.Server(raw, l.config)
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), handshakeTimeout)
		defer cancel()
		_ = conn.HandshakeContext(ctx) // the server's first read or write reports a failure
	}()
	return conn, nil
}
