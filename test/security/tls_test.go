package security

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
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
