package node

import (
	"bytes"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
)

// stallingLog hangs on a warning that is written while an entry applies, as a disk might.
type stallingLog struct {
	stalled func()
	release chan struct{}
}

func (l stallingLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte("has room for")) {
		l.stalled()
		<-l.release
	}
	return len(line), nil
}

func TestCloseGivesUpOnANodeThatHangsWhileItApplies(t *testing.T) {
	stalled := make(chan struct{})
	log := stallingLog{sync.OnceFunc(func() { close(stalled) }), make(chan struct{})}
	n, err := Start(Config{DrainTimeout: time.Millisecond, Cluster: cluster.Config{
		Name: "n1", Dir: t.TempDir(), Bind: netip.MustParseAddr("127.0.0.1"), Logger: slog.New(slog.NewTextHandler(log, nil)),
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer n.core.Kill()
	defer close(log.release)
	if err := n.WaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPut, "/v1/policy", strings.NewReader("usage: {store: 1000TiB}"))
	request.RemoteAddr = "127.0.0.1:1"
	go n.api.ServeHTTP(httptest.NewRecorder(), request)
	select {
	case <-stalled:
	case <-time.After(time.Minute):
		t.Fatal("the policy brought no warning")
	}

	n.stopTimeout = 100 * time.Millisecond
	if err := n.Close(); !errors.Is(err, errStuck) {
		t.Errorf("closing gave %v", err)
	}
}
