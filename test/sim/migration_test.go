//go:build faults

package sim

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/migrate/batch"
)

// migration sends each batch twice, as a process that was killed and its successor may. Only the checkpoint
// keeps the second from being stored.
func migration() feature {
	const path = "/v1/migration"
	into := jmsmodel.Destination{Name: "migrated"}
	return feature{
		name: "migration", every: 2 * time.Second, setUp: reading(into.Name),
		round: func(ctx context.Context, u *user) error {
			var checkpoint batch.Checkpoint
			answer, err := u.anyClient().Do(ctx, http.MethodGet, path, nil)
			if err == nil {
				err = json.Unmarshal(answer, &checkpoint)
			}
			if err != nil {
				return err
			}
			t := u.NewToken(into.Name, "moved")
			m := jmsmodel.Message{Form: jmsmodel.Bytes, Body: u.Body(t), Persistent: true}
			b := batch.Batch{Version: checkpoint.Version + 1, State: t.String(), Target: batch.Target{Destination: into}, Entries: []batch.Entry{{Message: m}}}
			body, err := b.Encode()
			if err != nil {
				return err
			}
			_, err = u.anyClient().Do(ctx, http.MethodPost, path, body)
			u.Published(t, 0, err)
			_, again := u.anyClient().Do(ctx, http.MethodPost, path, body)
			u.Published(t, 0, again)
			return err
		},
	}
}
