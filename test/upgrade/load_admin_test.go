//go:build upgrade

package upgrade

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

// startAdministration keeps changing the policy, a user and a queue, and reads each change back.
func (l *load) startAdministration() {
	c := l.dial(client.Credentials("root", "root's password"))
	// Every request here can be made twice, so one with no sure answer is made again.
	do := func(method, path, body string) (answer []byte, err error) {
		for {
			answer, err = c.Do(l.calls, method, path, []byte(body))
			if !errors.Is(err, client.ErrOutcomeUnknown) && !errors.Is(err, client.ErrUnavailable) || testkit.Sleep(l.calls, pace) != nil {
				return answer, err
			}
		}
	}
	shows := func(path, want string) error {
		return testkit.Poll(testkit.Patience, func() error {
			answer, err := do(http.MethodGet, path, "")
			if err == nil && !bytes.Contains(answer, []byte(want)) {
				err = fmt.Errorf("%s has no %s: %s", path, want, answer)
			}
			if l.calls.Err() != nil {
				return nil
			}
			return err
		})
	}
	_, err := do(http.MethodPut, "/v1/users/clerk", `{"password": "clerk's password", "rights": {"view": ["q0"]}}`)
	testkit.Must(l.t, err)

	rounds := l.track("administration")
	l.repeat("administration", pace, func(n int64) error {
		for _, request := range [][3]string{
			{http.MethodPatch, "/v1/policy", fmt.Sprintf(`{
				"unset": [{"section": "queues", "name": "größe.>", "key": "Max-Attempts"}],
				"set": {"queues": {"größe.>": {"prefetch": %d, "dead_letter": "größe"}, "kept": {"max_attempts": %[1]d}},
					"quotas": {"bytes": {"max_waiting": %[1]d}}}}`, n)},
			{http.MethodPut, "/v1/users/clerk", fmt.Sprintf(`{"rights": {"view": ["q%d"]}}`, n)},
			{http.MethodPost, "/v1/queues/scratch/messages", "x"},
			{http.MethodPost, "/v1/queues/scratch/pause", ""},
			{http.MethodDelete, "/v1/queues/scratch/messages", ""},
			{http.MethodPost, "/v1/queues/scratch/resume", ""},
		} {
			if _, err := do(request[0], request[1], request[2]); err != nil {
				return fmt.Errorf("%s %s: %w", request[0], request[1], err)
			}
		}
		defer rounds.Store(n)
		return errors.Join(shows("/v1/policy", fmt.Sprintf(`"prefetch":%d,`, n)), shows("/v1/users", fmt.Sprintf(`"q%d"`, n)))
	})
}
