package conformance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

// A refusal has its stable code, names its limit and says when to retry.
func (s suite) refusals(t *testing.T) {
	c := s.shared
	s.play(t, func(s *scene) {
		r := s.connect(c.addr())
		r.publish("no.*.pattern", "").refused("bad_request")
		r.publish(s.own("q"), "", fields{"priority": 10}).refused("bad_request")
		r.consume("two..dots").refused("bad_request")
		s.start("connect", fields{"servers": "sluice://" + c.addr() + "?prefech=1"}).refused("bad_request")
		s.start("connect", fields{"servers": "http://" + c.addr()}).refused("bad_request")

		full, _ := c.fullQueue(s)
		s.has(r.publish(full, "more", fields{"fail_when_full": 1}).refused("queue_full"), fields{"limit": full})

		r.start("acquire", fields{"quota": s.own("missing")}).refused("not_found")
		rate := c.quota(s, "rate", fields{"rate": "3/3h", "per": "key"})
		r.start("acquire", fields{"quota": rate, "key": "ann", "n": 4}).refused("over_burst")
		s.has(r.start("acquire", fields{"quota": rate, "key": "ann", "n": 2}).ok(), fields{"remaining": 1})
		for _, wait := range []fields{{}, {"wait_ms": 100}} {
			spent := r.start("acquire", wait, fields{"quota": rate, "key": "ann", "n": 2}).refused("quota_exceeded")
			s.has(spent, fields{"limit": rate})
			if after := time.Duration(spent.number("retry_after_ms")) * time.Millisecond; after < 50*time.Minute || after > time.Hour {
				s.Errorf("the time to retry is %v; want nearly an hour", after)
			}
		}
		s.has(r.start("acquire", fields{"quota": rate, "key": "bob"}).ok(), fields{"remaining": 2})

		breaker := c.quota(s, "breaker", fields{"algorithm": "breaker", "min_calls": 2, "open_for": "1h", "window": "1h"})
		for range 2 {
			r.hold(breaker).release(fields{"failed": 1})
		}
		s.has(r.start("hold", fields{"quota": breaker}).refused("breaker_open"), fields{"limit": breaker})

		doomed := s.own("doomed")
		c.publish(s, doomed, "")
		k := r.consume(doomed)
		k.takeAll(1)
		c.drained(s, doomed, 1)
		_, err := c.admin.Do(s.Context(), http.MethodDelete, "/v1/queues/"+doomed, nil)
		testkit.Must(s, err)
		k.refused("not_found")

		r.start("close").ok()
		r.publish(s.own("q"), "").refused("closed")
	})
}

// A client logs in over TLS, and only to a node whose certificate it trusts for that address.
func (s suite) logins(t *testing.T) {
	const admin, password = "the admin's pass phrase", "p@ss:w/rd?&+% é"
	dir := t.TempDir()
	n := proc.New(t, 1).Nodes[0]
	cert, key := certify(t, filepath.Join(dir, "node"), n.IP)
	untrusted, _ := certify(t, filepath.Join(dir, "other"), n.IP)
	adminFile := filepath.Join(dir, "admin")
	testkit.Must(t, os.WriteFile(adminFile, []byte(admin), 0o600))
	n.Flags = []string{"--tls-cert", cert, "--tls-key", key, "--admin-password-file", adminFile}
	n.Start()
	proc.Command{Args: []string{"ready", "--wait", patience.String()}, Env: []string{"SLUICE_BIND=" + n.IP, "SLUICE_TLS_CERT=" + cert}}.Output(t)
	add := n.Command("user", "add", "ann@shop", "--publish", "logins.>", "--consume", "logins.>", "--tls-ca", cert)
	add.Env, add.Stdin = append(add.Env, "SLUICE_USER=admin", "SLUICE_PASSWORD="+admin), strings.NewReader(password)
	add.Output(t)

	s.play(t, func(s *scene) {
		login, queue := fields{"user": "ann@shop", "password": password, "ca": cert}, s.own("q")
		r := s.connect("sluices://"+n.IP, login)
		large := strings.Repeat("x", 300<<10) // many records of TLS
		r.publish(queue, large).ok()
		inURL := s.connect("sluices://"+url.UserPassword("ann@shop", password).String()+"@"+n.Addr(), fields{"ca": cert})
		s.same("the messages", inURL.consume(queue).takeAll(1), []string{large})
		r.publish("forbidden", "").refused("permission_denied")
		r.consume("forbidden").refused("permission_denied")
		r.start("acquire", fields{"quota": "forbidden"}).refused("permission_denied")

		for _, slip := range []struct {
			servers    string
			with       fields
			code, says string
		}{
			{"sluices://" + n.IP, changed(login, "password", password+"!"), "unauthenticated", "password"},
			{"sluices://" + n.IP, fields{"ca": cert}, "unauthenticated", ""},
			{"sluices://" + n.IP, changed(login, "ca", untrusted), "unavailable", "certificate"},
			{"sluices://" + n.IP, fields{"user": "ann@shop", "password": password}, "unavailable", "certificate"},
			{"sluices://" + relayTo(s, n.Addr()).Addr(), login, "unavailable", "certificate"}, // which is not for this address
			{n.IP, fields{}, "unavailable", "TLS"},
			{"sluices://ann:p@ss:w/rd?&+%@" + n.IP + "?unknown=1", fields{}, "bad_request", ""},
		} {
			refusal := s.start("connect", slip.with, fields{"servers": slip.servers}).refused(slip.code)
			if said := refusal.Get("message"); !strings.Contains(said, slip.says) || strings.Contains(said, "w/rd") {
				s.Errorf("with %s and %v the error is %q; want it to mention %q, and not the password", slip.servers, slip.with, said, slip.says)
			}
		}
	})
}

// certify writes a self-signed certificate and its key, and returns their paths.
func certify(t *testing.T, base, ip string) (certFile, keyFile string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: filepath.Base(base)}, IPAddresses: []net.IP{net.ParseIP(ip)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	testkit.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	testkit.Must(t, err)
	certFile, keyFile = base+".pem", base+".key"
	testkit.Must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	testkit.Must(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
	return certFile, keyFile
}
