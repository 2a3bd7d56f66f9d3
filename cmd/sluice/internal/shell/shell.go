// Package shell runs a command for a message, as `consume --exec` does. It owns what the command is
// given and what is kept of its standard error. What an exit status means is left to the caller.
//
// It makes its own pipes. Those of os/exec either wait for every process that inherits them, or are
// closed on one that the command has left running.
package shell

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/sluicemq/sluice/client"
)

// Run runs "sh -c command" until it exits. The error of a command that fails wraps an
// *exec.ExitError, and ends as its standard error did.
func Run(command string, m *client.Message, stdout *os.File, stderr io.Writer) error {
	body, err := feed(m.Body)
	if err != nil {
		return err
	}
	defer body.Close()
	exact, err := feed(exactly(m))
	if err != nil {
		return err
	}
	defer exact.Close()
	complaints, sink, err := os.Pipe()
	if err != nil {
		return err
	}
	relayed := relay(complaints, stderr)

	sh := exec.Command("sh", "-c", command)
	sh.Stdin, sh.Stdout, sh.Stderr, sh.ExtraFiles = body, stdout, sink, []*os.File{exact}
	sh.Env = environment(os.Environ(), m)
	err = sh.Run()
	_ = sink.Close()
	end := bytes.TrimSpace(relayed())
	if err == nil || len(end) == 0 {
		return err
	}
	return fmt.Errorf("%w: %s", err, last(end, maxReason-len(err.Error())-len(": ")))
}

// feed returns a pipe from which data can be read. Its writer ends when the last reader does, if not before.
func feed(data []byte) (*os.File, error) {
	r, w, err := os.Pipe()
	if err == nil {
		go func() {
			_, _ = w.Write(data) // a command need not read it
			_ = w.Close()
		}()
	}
	return r, err
}
