package console

import (
	"net/http"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/queue"
)

func showKey(v *visit) error {
	key, err := v.caller.Messages().Key(v.ctx, v.name(), v.field("key"))
	if err != nil {
		return err
	}
	return v.render(http.StatusOK, "key.html", struct {
		frame
		admin.KeyInfo
		Offer offer
	}{v.frame("A key of "+key.Queue, "queues"), key, offerFor(key.Queue, fsm.Filter{Key: queue.Key(key.Key)}, false, "")})
}

func pauseKey(v *visit) error {
	key := v.field("key")
	return v.done(keyURL(v.name(), key), "pause-key", 0, v.caller.Queues().PauseKey(v.ctx, v.name(), key, true))
}

func resumeKey(v *visit) error {
	key := v.field("key")
	return v.done(keyURL(v.name(), key), "resume-key", 0, v.caller.Queues().PauseKey(v.ctx, v.name(), key, false))
}
