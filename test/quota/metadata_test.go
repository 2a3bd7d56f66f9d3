package quota

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/client/middleware"
	"github.com/sluicemq/sluice/internal/testkit"
)

const scarceMetadata = `{usage: {metadata: 256KiB}, quotas: {api: {rate: 100/h, per: key}}}`

// flood acquires under new keys of 1 KB until one is refused, and then under ever shorter ones.
func (f *fixture) flood(quota string) (refused error) {
	f.Helper()
	for i, length := 0, 1000; length > 0; i++ {
		if _, refused = f.via(i).TryAcquire(f.Ctx, quota, 1, client.QuotaKey(fmt.Sprintf("%0*d", length, i))); refused != nil {
			length /= 10
		} else if i > 1000 {
			f.Fatal("no key is refused")
		}
	}
	return refused
}

func TestWhenMetadataIsFullNewKeysAreRefusedAndAllElseGoesOn(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, scarceMetadata)
		f.expectAdmitted(1, 1, "api", "known")
		refused := f.flood("api")
		f.refusal(refused, client.ErrMetadataFull, "metadata")
		testkit.ErrorIs(f, refused, client.ErrFull)
		testkit.ErrorIs(f, f.Client.Acquire(f.Ctx, "api", 1, client.QuotaKey("a new key that may wait")), client.ErrMetadataFull)
		if m := f.Usage().Metadata; m.Limit != 256<<10 || m.Used > m.Limit || m.QuotaKeys.Used < m.Limit/2 {
			t.Errorf("the meter is %+v", m)
		}

		f.expectAdmitted(99, 120, "api", "known")
		f.Publish("work", client.Key("a new lane"), client.DedupID("a new id"), client.Delay(time.Second))
		f.Take(1)

		time.Sleep(time.Minute) // in which the flood's keys refill, and are forgotten
		f.expectAdmitted(1, 1, "api", "a new key that comes later")
	})
}

func TestAKeyThatCannotBeCountedIsNotTakenForAnOutage(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, scarceMetadata)
		f.expectAdmitted(1, 1, "api", "known")
		_ = f.flood("api")

		guard := middleware.New(f.Client, "api", middleware.OrAllow(), middleware.Logger(slog.New(slog.DiscardHandler)))
		guarded := guard.Handler(http.NotFoundHandler(), func(r *http.Request) string { return r.URL.Path[1:] })
		for _, c := range []struct {
			key    string
			status int
		}{{"newcomer", http.StatusTooManyRequests}, {"known", http.StatusNotFound}, {"another", http.StatusTooManyRequests}} {
			w := httptest.NewRecorder()
			guarded.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/"+c.key, nil))
			if w.Code != c.status || c.key != "known" && !strings.Contains(w.Body.String(), `"metadata_full"`) {
				t.Errorf("the guard gave %s %d: %s", c.key, w.Code, w.Body)
			}
		}

		for line, status := range map[string]int{
			"POST acquire?key=newcomer":              http.StatusInsufficientStorage,
			"GET check?key=newcomer":                 http.StatusTooManyRequests,
			"GET check?key=newcomer&refuse_with=403": http.StatusForbidden,
		} {
			method, route, _ := strings.Cut(line, " ")
			request, err := http.NewRequestWithContext(f.Ctx, method, f.Cluster.URL()+"/v1/quotas/api/"+route, nil)
			f.Must(err)
			response, err := f.Cluster.HTTPClient().Do(request)
			f.Must(err)
			body, err := io.ReadAll(response.Body)
			f.Must(errors.Join(err, response.Body.Close()))
			if response.StatusCode != status || !strings.Contains(string(body), `"metadata_full"`) || response.Header.Get("Retry-After") == "" {
				t.Errorf("%s: %s with %v and %s", line, response.Status, response.Header, body)
			}
		}
	})
}
