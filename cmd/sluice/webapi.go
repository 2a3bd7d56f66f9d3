package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

const (
	defaultClientPort = "7400"
	maxRefusalBytes   = 64 << 10
)

// webAPI is the nodes' HTTP ports, for what cannot travel over the client protocol.
type webAPI struct {
	// bases are tried in turn. They hold no login, so errors may name them.
	bases  []string
	user   *url.Userinfo
	client *http.Client
}

func newWebAPI(config *tls.Config, bases ...string) *webAPI {
	return &webAPI{bases: bases, client: &http.Client{Transport: &http.Transport{
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:       config,
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: requestTimeout,
	}}}
}

// webAPIOf goes to base or, without one, to the port above each of --server's.
func webAPIOf(cmd *cobra.Command, base string) (*webAPI, error) {
	l, err := loginOf(cmd)
	if err != nil {
		return nil, err
	}
	parts := serverParts.FindStringSubmatch(servers(cmd))
	if !strings.Contains(parts[1], "://") {
		parts[1] = "sluice://" + parts[1]
	}
	before, err := url.Parse(parts[1] + "host")
	if err != nil {
		return nil, misuse("the server URL's user or password is not valid; percent-encode its punctuation")
	}
	api := newWebAPI(l.tls)
	if api.user = before.User; l.user != "" {
		api.user = url.UserPassword(l.user, l.password)
	}
	if base != "" {
		api.bases = []string{strings.TrimSuffix(base, "/")}
		return api, nil
	}
	scheme := "http://"
	if l.tls != nil || before.Scheme == "sluices" {
		scheme = "https://"
	}
	for server := range strings.SplitSeq(strings.TrimSuffix(parts[2], "/"), ",") {
		address := url.URL{Host: strings.TrimSpace(server)}
		port, err := strconv.Atoi(cmp.Or(address.Port(), defaultClientPort))
		if err != nil {
			return nil, misuse("the server %q has no usable port; use HOST or HOST:PORT", server)
		}
		api.bases = append(api.bases, scheme+net.JoinHostPort(address.Hostname(), strconv.Itoa(port+1)))
	}
	return api, nil
}

// get returns the first answer that is a 200.
func (api *webAPI) get(ctx context.Context, path string) (*http.Response, error) {
	var failures []error
	for _, base := range api.bases {
		response, err := api.getFrom(ctx, base, path)
		if err == nil {
			return response, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

func (api *webAPI) getFrom(ctx context.Context, base, path string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+path, nil)
	if err != nil {
		return nil, err
	}
	if password, ok := api.user.Password(); ok {
		request.SetBasicAuth(api.user.Username(), password)
	}
	response, err := api.client.Do(request)
	if err != nil || response.StatusCode == http.StatusOK {
		return response, hintAtPort(err)
	}
	defer response.Body.Close()
	var refusal struct{ Message string }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&refusal)              // the status alone says enough
	if refusal.Message == "" && response.StatusCode == http.StatusBadRequest && response.TLS == nil { // as net/http answers on a port with TLS
		refusal.Message = response.Status + "; if the node has TLS, give --tls-ca, or a sluices:// or https:// URL"
	}
	return nil, &webRefusal{request.URL.Host, response.StatusCode, cmp.Or(refusal.Message, response.Status)}
}

// hintAtPort is for a port that took the connection, and then did not answer as a node's HTTP port does.
func hintAtPort(err error) error {
	failed, fromSocket := errors.AsType[*net.OpError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case err == nil, untrusted, fromSocket && failed.Op == "dial", os.IsTimeout(err), errors.Is(err, context.Canceled):
		return err
	case errors.Is(err, http.ErrSchemeMismatch):
		return fmt.Errorf("%w; the node has no TLS, so leave out --tls-ca, sluices:// and https://", err)
	}
	return fmt.Errorf("%w; check the port: a URL names the HTTP port, and --server the client port, which is one below it", err)
}

// webRefusal is an answer other than 200.
type webRefusal struct {
	host    string
	status  int
	message string
}

func (r *webRefusal) Error() string { return r.host + ": " + r.message }
