package compat

import (
	"encoding/json"
	"net/http"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/jmsmodel/javaio"
	"github.com/sluicemq/sluice/internal/migrate/batch"
	"github.com/sluicemq/sluice/internal/testkit"
)

// migrate stores a dead letter from another broker, and so a checkpoint.
func (s story) migrate() {
	t := s.conn.t
	var checkpoint batch.Checkpoint
	testkit.Must(t, json.Unmarshal(s.request(http.MethodGet, "/v1/migration", ""), &checkpoint))
	into := jmsmodel.Destination{Name: s.own("~.migrated")}
	m := jmsmodel.Message{
		Form: jmsmodel.Text, Body: []byte("from ActiveMQ"), Persistent: true, Destination: into, Origin: jmsmodel.Destination{Name: "abroad"},
		Properties: []javaio.Entry{{Name: "dlqDeliveryFailureCause", Value: javaio.Text("poison")}},
	}
	b := batch.Batch{Version: checkpoint.Version + 1, State: "{}", Target: batch.Target{Destination: into}, Entries: []batch.Entry{{Message: m}}}
	body, err := b.Encode()
	testkit.Must(t, err)
	request(t, s.node, http.MethodPost, "/v1/migration", string(body))
}

func (s telling) checkMigration() {
	s.shows("/v1/migration", `{"state": "{}"}`)
	s.shows("/v1/queues/~.migrated/messages", `[{"body": "from ActiveMQ", "origin": "abroad", "reason": "poison", "dead": true}]`)
}
