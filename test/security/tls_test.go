package security

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// certify writes a new self-signed pair, and returns what a client needs to trust it.
func certify(t *testing.T, ip, certFile, keyFile string) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	testkit.Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(ip)}, DNSNames: []string{"mq.example.com"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	testkit.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testkit.Must(t, err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	testkit.Must(t, os.WriteFile(certFile, cert, 0o600))
	testkit.Must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: ip}
	config.RootCAs.AppendCertsFromPEM(cert)
	return config
}

func TestEveryListenerSpeaksTLSAndFollowsItsCertificate(t *testing.T) {
	t.Parallel()
	cert, key := write(t, ""), write(t, "")
	n := proc.New(t, 1, seedFlag(t), "--tls-cert", cert, "--tls-key", key).Nodes[0]
	d := door{t, n, certify(t, n.IP, cert, key)}
	n.Start()
	d.exits(0, "", proc.Command{Args: []string{"ready", "--wait", "80s"}, Env: []string{"SLUICE_BIND=" + n.IP, "SLUICE_TLS_CERT=" + cert}})
	d.expect(http.StatusOK, admin, "PUT /v1/policy", edgeQuota, "Host", "mq.example.com")
	d.everywhere(admin, "")

	d.exits(0, "", d.command(admin, "", "publish", "q", "x", "--tls-ca", cert))
	d.exits(0, "", d.command(admin, "", "backup", filepath.Join(t.TempDir(), "backup"), "--tls-ca", cert))
	d.exits(0, "", n.Command("ready", "https://"+n.IP+":7401", "--tls-ca", cert))
	d.exits(1, "certificate", n.Command("ready", "https://"+n.IP+":7401"))
	d.exits(1, "", d.command(admin, "", "publish", "q", "x"))
	if _, refused := (door{T: t, node: n}).stomp(admin); refused == "" {
		t.Error("STOMP is served in the clear")
	}

	handshake := func() error {
		conn, err := tls.Dial("tcp", n.Addr(), d.tls)
		if err == nil {
			conn.Close()
		}
		return err
	}
	lasting, _ := d.stomp(admin)
	testkit.Must(t, os.WriteFile(key, []byte("half written"), 0o600))
	testkit.Eventually(t, func() error {
		if testkit.Must(t, handshake()); !strings.Contains(n.Stderr(), "keeping the old certificate") {
			return errors.New("the bad key has not been noticed")
		}
		return nil
	})
	d.tls = certify(t, n.IP, cert, key)
	testkit.Eventually(t, handshake)
	d.everywhere(admin, "")
	if refused := lasting.do("SEND", "destination:/queue/q"); refused != "" {
		t.Errorf("a connection from before the new certificate: %s", refused)
	}
}

func TestASilentOrSlowStrangerIsDroppedFromEveryPort(t *testing.T) {
	t.Parallel()
	cert, key := write(t, ""), write(t, "")
	c := proc.New(t, 1)
	plain, secure := c.Nodes[0], proc.New(t, 1, "--tls-cert", cert, "--tls-key", key).Nodes[0]
	certify(t, secure.IP, cert, key)
	secure.Start()
	c.Start()
	proc.Command{Args: []string{"ready", "https://" + secure.IP + ":7401", "--tls-ca", cert, "--wait", "80s"}}.Output(t)

	// Each is the start of something much longer.
	const tlsRecord = "\x16\x03\x01\x30\x00"
	openings := map[string]string{
		clientPort: "\x00\x00\x0f\x00", httpPort: "GET / HTTP/1.1\r\nA: ", envoyPort: "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\x00\x30\x00\x04\x00\x00\x00\x00\x00",
		stompPort: "CONNECT\na:", openWirePort: "\x00\x00\x0f\x00\x01",
	}
	var dropping sync.WaitGroup
	for port, opening := range openings {
		for n, opening := range map[*proc.Node]string{plain: opening, secure: tlsRecord} {
			d := door{T: t, node: n}
			silent, slow := d.socket(port), d.socket(port)
			dropping.Go(func() {
				for _, err := io.WriteString(slow, opening); err == nil; _, err = io.WriteString(slow, "a") {
					time.Sleep(250 * time.Millisecond)
				}
			})
			for _, conn := range []net.Conn{silent, slow} {
				dropping.Go(func() {
					if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
						t.Errorf("port %s keeps a stranger (TLS %v, slow %v)", port, n == secure, conn == slow)
					}
				})
			}
		}
	}
	dropping.Wait()
}
