package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluicemq/sluice/client"
)

const (
	defaultServer = "127.0.0.1:7400"
	// dialTimeout outlasts an election, so that a command typed during one still works.
	dialTimeout = 10 * time.Second
	// readyTimeout is how long a command that only looks waits for a node that is ready.
	readyTimeout = 2 * time.Second
	// requestTimeout outlasts the node's own bound on a request, whose answer says more.
	requestTimeout = 90 * time.Second
)

func servers(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("server").Value.String(), os.Getenv("SLUICE_SERVER"), defaultServer)
}

func dial(ctx context.Context, cmd *cobra.Command, options ...client.DialOption) (*client.Client, error) {
	return dialAmong(ctx, cmd, servers(cmd), options...)
}

func dialAmong(ctx context.Context, cmd *cobra.Command, servers string, options ...client.DialOption) (*client.Client, error) {
	l, err := loginOf(cmd)
	if err != nil {
		return nil, err
	}
	options = append(options, l.dialOptions()...)
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	c, err := client.Dial(ctx, servers, append(options, client.Name("sluice"))...)
	if errors.Is(err, client.ErrBadRequest) {
		return nil, usageError{err}
	}
	if errors.Is(err, client.ErrUnauthenticated) {
		return nil, fmt.Errorf("%w\nLog in with --user and --password-file, or SLUICE_USER and SLUICE_PASSWORD", err)
	}
	if errors.Is(err, client.ErrUnavailable) {
		return nil, fmt.Errorf("%w\nIs a node running? `sluice serve` starts one; --server or SLUICE_SERVER names others", err)
	}
	return c, err
}

// dialToLook prefers a node that is ready, whose answers are current. It settles for any,
// because an operator needs answers most when there is no leader.
func dialToLook(ctx context.Context, cmd *cobra.Command) (*client.Client, error) {
	brief, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	c, err := dial(brief, cmd)
	if !errors.Is(err, client.ErrUnavailable) {
		return c, err
	}
	if c, err = dial(ctx, cmd, client.Inspect()); err == nil {
		fmt.Fprintf(os.Stderr, "sluice: no node was ready within %v, so this may be out of date\n", readyTimeout)
	}
	return c, err
}

// request is a call on the admin API.
type request struct {
	method, path string
	body         []byte
}

func get(path string) request { return request{method: http.MethodGet, path: path} }

func (r request) on(ctx context.Context, c *client.Client) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return c.Do(ctx, r.method, r.path, r.body)
}

// fetch makes a request, and decodes its answer.
func fetch[Document any](ctx context.Context, c *client.Client, r request) (document Document, _ error) {
	answer, err := r.on(ctx, c)
	if err != nil {
		return document, err
	}
	return decodeAnswer[Document](answer)
}

// send makes the request on a connection of its own.
func (r request) send(cmd *cobra.Command) (answer []byte, err error) {
	var c *client.Client
	if r.method == http.MethodGet {
		c, err = dialToLook(cmd.Context(), cmd)
	} else {
		c, err = dial(cmd.Context(), cmd)
	}
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return r.on(cmd.Context(), c)
}

// show sends a request and prints its answer: as it is with --json, and otherwise as text.
func show[Document any](cmd *cobra.Command, r request, text func(Document) string) error {
	answer, err := r.send(cmd)
	if err != nil {
		return err
	}
	return showAnswer(cmd, answer, text)
}

func showAnswer[Document any](cmd *cobra.Command, answer []byte, text func(Document) string) error {
	document, err := decodeAnswer[Document](answer)
	if err != nil {
		return err
	}
	return report(cmd, json.RawMessage(answer), text(document))
}

func decodeAnswer[Document any](answer []byte) (document Document, _ error) {
	decoder := json.NewDecoder(bytes.NewReader(answer))
	decoder.UseNumber() // a JMS property may be a long, which a float64 cannot hold
	if err := decoder.Decode(&document); err != nil {
		return document, fmt.Errorf("the node's answer cannot be read: %w; use the same version of sluice as it does", err)
	}
	return document, nil
}

// hasField reports whether an answer is a JSON object with that field.
func hasField(answer []byte, name string) bool {
	var fields map[string]json.RawMessage
	return json.Unmarshal(answer, &fields) == nil && fields[name] != nil
}

// olderNode is for an answer from a node of the first release, which passes over the parameters of a GET that it does not know.
func olderNode(flag string) error {
	return fmt.Errorf("the node's release has no %s; name an upgraded one with --server, as `sluice cluster status` shows their versions", flag)
}

// say is the text for an answer that has nothing in it.
func say(format string, args ...any) func(struct{}) string {
	return func(struct{}) string { return fmt.Sprintf(format, args...) }
}
