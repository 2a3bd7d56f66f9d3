package sluicetest_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

// synctest.Test also fails if the cluster leaves a goroutine behind.
func TestAClusterInMemoryRunsOnFakeTimeThroughAFailover(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		cluster := sluicetest.New(t, sluicetest.InMemory())
		c, began := cluster.Dial(), time.Now()
		_, err := c.Publish(t.Context(), "reminders", nil, client.Delay(time.Minute))
		testkit.Must(t, err)

		first := cluster.Leader()
		first.Kill()
		testkit.Must(t, c.Consume(t.Context(), "reminders", func(context.Context, *client.Message) error {
			if waited := time.Since(began); waited < time.Minute || waited > time.Minute+time.Second {
				t.Errorf("a message delayed by a minute came after %v", waited)
			}
			return nil
		}, client.MaxMessages(1)))

		first.Restart()
		response, err := cluster.HTTPClient().Get(first.URL() + "/readyz")
		testkit.Must(t, err)
		defer response.Body.Close()
		testkit.Equal(t, "the status of /readyz", response.StatusCode, http.StatusOK)
	})
}

func TestInMemoryIsRefusedOnTheRealClock(t *testing.T) {
	if _, err := sluicetest.Start(sluicetest.InMemory()); err == nil || !strings.Contains(err.Error(), "synctest.Test") {
		t.Errorf("got %v", err)
	}
}
