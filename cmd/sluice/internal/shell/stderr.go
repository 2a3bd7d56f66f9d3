package shell

import (
	"bytes"
	"io"
	"os"
	"time"
	"unicode/utf8"
)

const (
	// maxReason is how much of a reason a node keeps. It keeps the start of a longer one.
	maxReason = 512
	// keptBytes leaves room for blank lines after the last words.
	keptBytes = 8 * maxReason
	// pipeCapacity is the most that a command can leave unread when it exits.
	pipeCapacity = 64 << 10
	// lastReadTimeout is spent only if a process that the command left running holds the pipe.
	lastReadTimeout = 100 * time.Millisecond
)

// relay copies pipe to out until its last writer has gone, and then closes it. Call exited once the
// command has exited: it returns the end of what that wrote, without waiting for other writers.
func relay(pipe *os.File, out io.Writer) (exited func() []byte) {
	ended := make(chan []byte, 1)
	interrupted := make(chan struct{})
	go func() {
		defer pipe.Close()
		var end []byte
		buffer := make([]byte, pipeCapacity)
		pass := func() error {
			n, err := pipe.Read(buffer)
			_, _ = out.Write(buffer[:n]) // the command must not block because nobody listens
			end = append(end, buffer[max(n-keptBytes, 0):n]...)
			end = end[max(len(end)-keptBytes, 0):]
			return err
		}
		for pass() == nil {
		}
		<-interrupted
		// One read takes all that the pipe holds.
		_ = pipe.SetReadDeadline(time.Now().Add(lastReadTimeout))
		_ = pass()
		ended <- bytes.Clone(end)
		_ = pipe.SetReadDeadline(time.Time{})
		for pass() == nil {
		}
	}()
	return func() []byte {
		_ = pipe.SetReadDeadline(time.Now())
		close(interrupted)
		return <-ended
	}
}

// last is the end of text as valid UTF-8, in at most limit bytes.
func last(text []byte, limit int) string {
	const ellipsis = "..."
	text = bytes.ToValidUTF8(text, []byte(string(utf8.RuneError)))
	if len(text) <= limit {
		return string(text)
	}
	text = text[len(text)-limit+len(ellipsis):]
	for !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return ellipsis + string(text)
}
