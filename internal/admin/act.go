package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/refusal"
)

// endTimeout bounds the wait to record how an act ended.
const endTimeout = 5 * time.Second

// failed is the result of an act whose error has no code.
const failed = "failed"

// perform does an act that is no command, such as closing a connection. The caller has checked the
// rights. Do may add counts to the act.
//
// The record comes first, as unfinished, and if it cannot be made the act is not done. So neither a
// crash nor a client that hangs up can leave an act with no record.
func (c *Caller) perform(ctx context.Context, act fsm.Act, do func(*fsm.Act) error) error {
	trail := c.auth.Trail()
	by := trail.Actor(&c.identity.Login)
	act.Result = fsm.Unfinished
	act = act.Bounded()

	c.Policy().awaitLevel(ctx)
	c.replica.Lock()
	kept := trail.Kept()
	c.replica.Unlock()
	var record fsm.Answer
	var err error
	if kept {
		if record, err = c.command(ctx, &fsm.Audited{By: by, Act: act}); err != nil {
			return err
		}
	}

	if act.Result, err = fsm.Done, do(&act); err != nil {
		act.Result = fsm.Result(cmp.Or(refusal.CodeOf(err), failed))
	}
	trail.Log(by, act)
	if kept {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), endTimeout)
		defer cancel()
		// This fails on a node that has just removed itself, and then the record stays unfinished.
		_, _ = c.command(ctx, &fsm.Audited{By: by, Ends: record.ID, Act: fsm.Act{Result: act.Result, Counts: act.Counts}})
	}
	return err
}
