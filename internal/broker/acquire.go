package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/limits"
)

const (
	// MaxQuotas bounds the quotas named in one Acquire.
	MaxQuotas = 64
	// maxPermits bounds the permits that one session holds.
	maxPermits = 65536
	maxCaller  = 128
)

// acquisition is an Acquire that has gone to the log.
type acquisition struct {
	session *Session
	request Request
	ticket  uint64
	claims  []account.Claim
	// timer is set for one that may wait.
	timer    *time.Timer
	canceled bool
}

// Acquire takes room in quotas. What this node's replica shows to be hopeless is refused
// without a word to the log.
func (s *Session) Acquire(request Request, ask *Acquire) {
	b := s.broker
	invalid := cmp.Or(ask.check(), s.may.NeedOver(access.Acquire, ask.Quotas...))
	command := ask.command(s.identity.User)
	var forecast account.Forecast
	s.lookAndDo(request, func(state fsm.View) {
		if invalid == nil {
			if state.Level() >= codec.Stepwise {
				command.Call = ask.call(s.identity.User)
			}
			forecast = state.Accounts().Forecast((*account.Request)(command), b.admission.ahead, b.replica.Now())
		}
	}, func() *refusal.Error {
		if refused := cmp.Or(invalid, s.checkPermits(), b.shedding()); refused != nil {
			return refused
		}
		if forecast.Refusal != nil {
			b.recorder.QuotaRefused(forecast.Counter)
			s.reply(&Reply{Request: request, Err: forecast.Refusal, Grant: forecast.Grant})
			return nil
		}
		a := &acquisition{session: s, request: request, claims: forecast.Claims}
		command.Hint = forecast.Hint
		a.ticket = b.proposals.Propose(command, a)
		if ask.Wait == 0 {
			b.admission.claim(a.claims, 1)
			return nil
		}
		a.timer = time.AfterFunc(ask.Wait, a.giveUp)
		s.cancels[request] = a.cancel
		return nil
	})
}

// command leaves out parts that are all alike, so that a node of the first release can read it.
func (ask *Acquire) command(user string) *fsm.Acquire {
	command := &fsm.Acquire{
		Quotas: ask.Quotas, Key: ask.Key, User: user, N: ask.N, Parts: ask.Parts, Patience: ask.Wait, Detached: ask.Detached, Reserve: ask.Reserve,
	}
	if len(ask.Parts) > 0 {
		command.Key, command.N = "", 0
		if first := ask.Parts[0]; first.N > 0 && !slices.ContainsFunc(ask.Parts, func(p Part) bool { return p != first }) {
			command.Key, command.N, command.Parts = first.Key, first.N, nil
		}
	}
	return command
}

// call hashes the client's name, as the log has it with every request. Users cannot use each other's receipts.
func (ask *Acquire) call(user string) account.Call {
	if ask.Caller == "" {
		return account.Call{}
	}
	return account.Call{Client: xxhash.Sum64String(user+"\x00"+ask.Caller) | 1, Seq: ask.Seq, Resent: ask.Resent}
}

func (ask *Acquire) check() *refusal.Error {
	switch {
	case len(ask.Quotas) == 0 || len(ask.Quotas) > MaxQuotas:
		return refusal.New(refusal.BadRequest, "name from 1 to %d quotas", MaxQuotas)
	case len(ask.Parts) > 0 && len(ask.Parts) != len(ask.Quotas):
		return refusal.New(refusal.BadRequest, "%d quotas have %d keys or costs; give one for each", len(ask.Quotas), len(ask.Parts))
	case len(ask.Caller) > maxCaller || (ask.Caller == "") != (ask.Seq == 0) || ask.Resent && ask.Caller == "":
		return refusal.New(refusal.BadRequest, "an acquire that may be resent needs a caller of 1 to %d bytes and a seq from 1; give both, or neither", maxCaller)
	case len(ask.Parts) == 0 && ask.N == 0:
		return refusal.New(refusal.BadRequest, "0 cannot be acquired; ask for 1 to %d", int64(limits.MaxCount))
	}
	r := account.Request{Key: ask.Key, N: ask.N, Parts: ask.Parts}
	for i, name := range ask.Quotas {
		if err := destination.Name(name).Check(); err != nil {
			return refusal.Invalid(err)
		}
		switch part := r.Part(i); {
		case part.N < 0 || part.N > limits.MaxCount:
			return refusal.New(refusal.BadRequest, "%d cannot be acquired; ask for 1 to %d", part.N, int64(limits.MaxCount))
		case len(part.Key) > message.MaxKey:
			return refusal.New(refusal.TooLarge, "the key is longer than %d bytes; use a hash of it", message.MaxKey)
		}
		for j, earlier := range ask.Quotas[:i] {
			if earlier == name && r.Part(j).Key == r.Part(i).Key {
				return refusal.New(refusal.BadRequest, "quota %q is named twice; name it once and ask for more", name)
			}
		}
	}
	return checkDurations(ask.Wait)
}

func (r *Release) check() *refusal.Error {
	if len(r.Costs) > MaxQuotas+1 {
		return refusal.New(refusal.BadRequest, "a permit has estimates for at most %d quotas; give a cost for each of those", MaxQuotas)
	}
	for i, cost := range r.Costs {
		switch {
		case cost.N < 0 || cost.N > limits.MaxCount:
			return refusal.New(refusal.BadRequest, "%d cannot have been used; give 0 to %d", cost.N, int64(limits.MaxCount))
		case len(cost.Quota) > destination.MaxLength || slices.ContainsFunc(r.Costs[:i], func(c Cost) bool { return c.Quota == cost.Quota }):
			return refusal.New(refusal.BadRequest, "%.60q is no quota's name, or has two costs; give each quota one", cost.Quota)
		}
	}
	return nil
}

func (s *Session) checkPermits() *refusal.Error {
	if len(s.permits) < maxPermits {
		return nil
	}
	return refusal.New(refusal.TooLarge, "this connection holds its limit of %d permits; release some", maxPermits)
}

func (a *acquisition) giveUp() {
	b := a.session.broker
	b.replica.Lock()
	defer b.replica.Unlock()
	if b.proposals.Awaits(a.ticket) {
		b.proposals.Propose(&fsm.Withdraw{Ticket: a.ticket}, nil)
	}
}

func (a *acquisition) cancel() {
	a.canceled = true
	delete(a.session.cancels, a.request)
	a.session.broker.proposals.Propose(&fsm.Withdraw{Ticket: a.ticket}, nil)
}

func (a *acquisition) Answered(answer *fsm.Answer) {
	s, b := a.session, a.session.broker
	if a.timer == nil {
		b.admission.claim(a.claims, -1)
	} else {
		a.timer.Stop()
		delete(s.cancels, a.request)
	}
	reply := &Reply{Request: a.request, Err: answer.Refusal}
	if answer.Grant != nil {
		reply.Grant = *answer.Grant
	}
	switch permit := reply.Grant.Permit; {
	case reply.Err != nil && a.canceled:
		reply.Err = refusal.New(refusal.Canceled, "the request was withdrawn while it waited, and nothing was charged")
	case reply.Err != nil:
		recordRefusedByLog(b.recorder, reply.Err, a.claims)
	case permit != 0 && s.ended != nil:
		s.abandonPermit(permit)
	case permit != 0 && !reply.Grant.Detached:
		s.permits[permit] = a.claims
	}
	if reply.Grant.Delay == 0 {
		s.reply(reply)
		return
	}
	// The caller may go ahead when it hears, so it hears when its slot begins.
	time.AfterFunc(reply.Grant.Delay, func() {
		b.replica.Lock()
		defer b.replica.Unlock()
		s.reply(reply)
	})
}

// Release gives back a permit.
func (s *Session) Release(request Request, release Release) {
	s.do(request, func() *refusal.Error {
		if refused := release.check(); refused != nil {
			return refused
		}
		command := &fsm.Release{Permit: release.Permit, User: s.identity.User, Result: limits.Succeeded, Costs: release.Costs}
		switch {
		case release.Abandoned:
			command.Result = limits.Abandoned
		case release.Failed:
			command.Result = limits.Failed
		}
		// Its room counts as free from now, or the client's next try could be refused for it.
		b := s.broker
		returning := b.replica.State().Accounts().Held(s.permits[release.Permit])
		b.admission.claim(returning, -1)
		// It stays the session's until the answer, since one whose costs are refused is still held.
		b.proposals.Propose(command, replica.OnAnswer(func(a *fsm.Answer) {
			b.admission.claim(returning, 1)
			if a.Refusal == nil || a.Refusal.Code != refusal.BadRequest {
				delete(s.permits, release.Permit)
			}
			s.reply(&Reply{Request: request, Err: a.Refusal})
		}))
		return nil
	})
}

func (s *Session) abandonPermit(permit uint64) {
	s.broker.proposals.Propose(&fsm.Release{Permit: permit, User: s.identity.User, Result: limits.Abandoned}, nil)
}
