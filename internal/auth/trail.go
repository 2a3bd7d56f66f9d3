package auth

import (
	"context"
	"log/slog"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
)

// maxLoggedDifferences bounds a log line. The trail has more.
const maxLoggedDifferences = 20

// Trail is one node's way into the audit trail. It also writes a log line for each act, which is all
// that there is of it while the cluster's level is below Stepwise.
type Trail struct {
	replica *replica.Replica
	logger  *slog.Logger
	mask    mask
}

// Trail returns the node's.
func (a *Authenticator) Trail() Trail { return Trail{a.replica, a.logger, a.mask} }

// Actor is who a login's acts are put down to.
func (t Trail) Actor(login *Login) fsm.Actor {
	return fsm.Actor{User: login.User, Address: login.Remote, Protocol: login.Protocol, Node: t.replica.Name()}.Bounded()
}

// Kept reports whether the cluster can store records yet. The replica's lock must be held.
func (t Trail) Kept() bool { return t.replica.State().Level() >= codec.Stepwise }

// Propose is replica.Proposals.Propose in a login's name. A command that belongs in the trail is
// recorded, and logged when it is answered. The replica's lock must be held.
func (t Trail) Propose(login *Login, command fsm.Command, answered replica.OnAnswer) {
	if !fsm.Auditable(command) {
		t.replica.Proposals().Propose(command, answered)
		return
	}
	by, logged := t.Actor(login), command
	if t.Kept() {
		logged = &fsm.Audited{By: by, Command: command}
	}
	t.replica.Proposals().Propose(logged, replica.OnAnswer(func(a *fsm.Answer) {
		if act, did := fsm.ActOf(command, a); did && (a.Refusal == nil || a.Refusal.Code == refusal.OutcomeUnknown) {
			if a.Refusal != nil {
				act.Result, act.Counts = fsm.Result(a.Refusal.Code), nil
			}
			go t.Log(by, act) // a slow log must not hold the lock
		}
		answered(a)
	}))
}

// Log writes an act's log line. Logs have more readers than the trail, so once there are users a quota's keys are masked.
// The replica's lock must not be held.
func (t Trail) Log(by fsm.Actor, act fsm.Act) {
	if act.Subject == fsm.OnQuota || act.Subject == fsm.OnPlan || act.Subject == fsm.OnPolicy {
		t.replica.Lock()
		guarded := t.replica.State().HasUsers()
		t.replica.Unlock()
		if guarded {
			act = t.mask.act(act)
		}
	}
	line := []slog.Attr{
		slog.String("action", string(act.Verb)), slog.String("subject", string(act.Subject)), slog.String("target", act.Target),
		slog.String("user", by.User), slog.String("remote", by.Address), slog.String("protocol", by.Protocol),
	}
	if act.Result != fsm.Done {
		line = append(line, slog.String("result", string(act.Result)))
	}
	var details []any
	for _, v := range act.Values {
		details = append(details, slog.String(v.Name, v.Text))
	}
	for _, count := range act.Counts {
		details = append(details, slog.Int64(count.Name, count.N))
	}
	line = append(line, slog.Group("details", details...))
	var changes []string
	for _, d := range act.Differences[:min(len(act.Differences), maxLoggedDifferences)] {
		changes = append(changes, d.String())
	}
	if len(changes) > 0 {
		line = append(line, slog.Any("changes", changes))
	}
	if omitted := act.Omitted + len(act.Differences) - len(changes); omitted > 0 {
		line = append(line, slog.Int("omitted", omitted))
	}
	level := slog.LevelInfo
	if act.Verb == fsm.FailedLogin {
		level = slog.LevelWarn
	}
	t.logger.LogAttrs(context.Background(), level, "audit", line...)
}
