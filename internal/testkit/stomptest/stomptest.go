// Package stomptest is just enough of a STOMP client for tests that reach a cluster from outside.
package stomptest

import (
	"bufio"
	"errors"
	"io"
	"net"
	"strconv"
	"strings"
	"time"
)

// Frame is one that the node has sent.
type Frame struct {
	Command string
	Headers map[string]string
	Body    string
}

// Conn speaks STOMP 1.0, which escapes nothing. It is for one goroutine.
type Conn struct {
	net.Conn
	// Patience bounds each call.
	Patience time.Duration

	in *bufio.Reader
	// messages came while an answer was awaited.
	messages []Frame
}

// Connect logs in. Headers are written as name:value.
func Connect(conn net.Conn, patience time.Duration, headers ...string) (*Conn, error) {
	c := &Conn{Conn: conn, Patience: patience, in: bufio.NewReader(conn)}
	return c, c.call("CONNECT", "", headers)
}

// Do sends a frame and waits for its receipt. An ERROR is returned as its message.
func (c *Conn) Do(command, body string, headers ...string) error {
	return c.call(command, body, append(headers, "receipt:r"))
}

// Post sends a frame and waits for nothing.
func (c *Conn) Post(command, body string, headers ...string) error {
	_, err := io.WriteString(c, strings.Join(append([]string{command}, headers...), "\n")+"\n\n"+body+"\x00")
	return err
}

func (c *Conn) call(command, body string, headers []string) error {
	if err := errors.Join(c.SetDeadline(time.Now().Add(c.Patience)), c.Post(command, body, headers...)); err != nil {
		return err
	}
	for {
		f, err := c.read()
		if err != nil || f.Command != "MESSAGE" {
			return err
		}
		c.messages = append(c.messages, f)
	}
}

// Next returns the next message. Its error is os.ErrDeadlineExceeded if none comes within wait.
func (c *Conn) Next(wait time.Duration) (f Frame, err error) {
	if len(c.messages) > 0 {
		f, c.messages = c.messages[0], c.messages[1:]
		return f, nil
	}
	if err := c.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return f, err
	}
	return c.read()
}

func (c *Conn) read() (Frame, error) {
	f := Frame{Headers: map[string]string{}}
	for {
		line, err := c.in.ReadString('\n')
		if err != nil {
			return f, err
		}
		line = strings.TrimSuffix(line, "\n")
		if f.Command == "" {
			f.Command = line
		} else if name, value, isHeader := strings.Cut(line, ":"); isHeader {
			f.Headers[name] = value
		} else {
			break
		}
	}
	length, _ := strconv.Atoi(f.Headers["content-length"]) // without one, the body ends at the first NUL
	counted := make([]byte, length)
	if _, err := io.ReadFull(c.in, counted); err != nil {
		return f, err
	}
	rest, err := c.in.ReadString(0)
	if f.Body = string(counted) + strings.TrimSuffix(rest, "\x00"); err == nil && f.Command == "ERROR" {
		err = errors.New(f.Headers["message"])
	}
	return f, err
}
