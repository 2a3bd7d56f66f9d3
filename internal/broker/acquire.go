package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/message"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/limits"
)

const (
	// maxQuotas bounds the quotas named in one Acquire.
	maxQuotas = 16
	// maxPermits bounds the permits that one session holds.
	maxPermits = 65536
)

// acquisition is an Acquire that has gone to the log.
type acquisition struct {
	session  *Session
	request  Request
	ticket   uint64
	detached bool
	claims   []account.Claim
	// timer is set for one that may wait.
	timer    *time.Timer
	canceled bool
}

// Acquire takes room in quotas. What this node's replica shows to be hopeless is refused
// without a word to the log.
func (s *Session) Acquire(request Request, ask *Acquire) {
	b := s.broker
	invalid := cmp.Or(ask.check(), s.may.NeedOver(access.Acquire, ask.Quotas...))
	command := &fsm.Acquire{Quotas: ask.Quotas, Key: ask.Key, User: s.identity.User, N: ask.N, Patience: ask.Wait, Detached: ask.Detached}
	var forecast account.Forecast
	s.lookAndDo(request, func(state fsm.View) {
		if invalid == nil {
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
		a := &acquisition{session: s, request: request, detached: ask.Detached, claims: forecast.Claims}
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

func (ask *Acquire) check() *refusal.Error {
	switch {
	case len(ask.Quotas) == 0 || len(ask.Quotas) > maxQuotas:
		return refusal.New(refusal.BadRequest, "name from 1 to %d quotas", maxQuotas)
	case ask.N < 1 || ask.N > limits.MaxCount:
		return refusal.New(refusal.BadRequest, "%d cannot be acquired; ask for 1 to %d", ask.N, int64(limits.MaxCount))
	case len(ask.Key) > message.MaxKey:
		return refusal.New(refusal.TooLarge, "the key is longer than %d bytes; use a hash of it", message.MaxKey)
	}
	for i, name := range ask.Quotas {
		if err := destination.Name(name).Check(); err != nil {
			return refusal.Invalid(err)
		}
		if slices.Contains(ask.Quotas[:i], name) {
			return refusal.New(refusal.BadRequest, "quota %q is named twice; name it once and ask for more", name)
		}
	}
	return checkDurations(ask.Wait)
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
	case permit != 0 && !a.detached:
		s.permits[permit] = struct{}{}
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
		command := &fsm.Release{Permit: release.Permit, User: s.identity.User, Result: limits.Succeeded}
		switch {
		case release.Abandoned:
			command.Result = limits.Abandoned
		case release.Failed:
			command.Result = limits.Failed
		}
		delete(s.permits, release.Permit)
		s.replyWhenApplied(request, command)
		return nil
	})
}

func (s *Session) abandonPermit(permit uint64) {
	s.broker.proposals.Propose(&fsm.Release{Permit: permit, User: s.identity.User, Result: limits.Abandoned}, nil)
}
