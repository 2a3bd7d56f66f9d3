package http

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/refusal"
)

// fetchFailingBackup asks for one that fails after so many bytes.
func fetchFailingBackup(t *testing.T, http2 bool, sent int, failure error) (status int, body string, _ error) {
	t.Helper()
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refuse(w, stream(w, r, func(_ context.Context, to io.Writer) error {
			to.(interface{ SetSize(int64) }).SetSize(int64(sent) + 1000)
			_, err := io.Copy(to, io.LimitReader(strings.NewReader(strings.Repeat("x", sent)), int64(sent)))
			return errors.Join(err, failure)
		}))
	}))
	server.EnableHTTP2 = http2
	server.StartTLS()
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	return response.StatusCode, string(content), err
}

func TestABackupThatFailsPartWayIsCutShort(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for _, sent := range []int{1, 1 << 20} {
			status, body, err := fetchFailingBackup(t, http2, sent, errors.New("a bad checksum"))
			if status != http.StatusOK || err == nil || strings.Trim(body, "x") != "" {
				t.Errorf("HTTP/2 %v, after %d bytes: status %d, error %v, and the body ends %q", http2, sent, status, err, strings.Trim(body, "x"))
			}
		}
	}
}

func TestABackupThatFailsBeforeItsFirstByteSaysWhy(t *testing.T) {
	for want, failure := range map[int]error{
		http.StatusServiceUnavailable:  errors.New("a bad checksum"),
		http.StatusInternalServerError: fmt.Errorf("backup: %w", refusal.New("unlisted", "a bad checksum")),
	} {
		if status, body, err := fetchFailingBackup(t, false, 0, failure); status != want || err != nil || !strings.Contains(body, "a bad checksum") {
			t.Errorf("got %d %s, %v; want %d and the cause", status, body, err, want)
		}
	}
}
