package broker

import (
	"slices"

	"github.com/google/btree"

	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/internal/replica"
)

// visitsPerEntry is visitsPerWatch for the waitlists that are served after each entry.
const visitsPerEntry = 64

// admission decides when a publication goes to the log. It looks at this node's replica
// first, so that a blocked producer or a flood of refusals writes nothing.
type admission struct {
	replica *replica.Replica
	// ahead is the room claimed by what has been proposed and not yet applied, less what is being released.
	ahead     map[account.MeterID]int64
	waitlists map[account.MeterID]*waitlist
	// resumable producers got publications back from the log during the current entry.
	resumable []*producer
	// Waitlists are served in turn. Those that have lately begun or moved do not wait for the stagnant.
	lively, stagnant rotation[*waitlist]
	// blocked has the producers of all the waitlists, by when their patience may end.
	blocked  *btree.BTreeG[listing]
	listings uint64
}

func newAdmission(r *replica.Replica) *admission {
	return &admission{
		replica: r, ahead: map[account.MeterID]int64{}, waitlists: map[account.MeterID]*waitlist{}, blocked: btree.NewG(32, listing.before),
	}
}

// prospect is what the replica says of a publication.
type prospect struct {
	// outcome is set if it is a resend that has been decided.
	outcome  fsm.Outcome
	decided  bool
	shortage account.Shortage
	short    bool
}

// look changes nothing but the publication's verdicts, claims and age.
func (a *admission) look(state fsm.View, pub *publication) (p prospect) {
	if p.outcome, p.decided = a.decided(state, pub); p.decided {
		return p
	}
	tryAgain(state, pub.command.Messages)
	pub.claims = state.Demand(&pub.command, pub.fewClaims[:0])
	p.shortage, p.short = state.Accounts().Shortage(pub.claims, a.ahead, a.replica.Now(), pub.earmarkOwner())
	return p
}

// admit proposes or answers the first publication of its producer. If it has to wait, admit
// reports false, and sees to it that the producer is resumed. It may pass those on the waitlist
// that it heads.
func (a *admission) admit(pub *publication, heading *waitlist) (settled bool) {
	p, state := pub.producer, a.replica.State()
	seen := a.look(state, pub)
	if a.replica.Missed() {
		a.fetchFor(p)
		return false
	}
	patient := pub.mayWait(a.replica.Now()) && !slices.ContainsFunc(pub.acks, localAck.stale)
	var ahead *waitlist
	var awaited *account.MeterID
	if seen.short && patient && !seen.shortage.Final {
		awaited = &seen.shortage.MeterID
	} else if !seen.short && patient && heading == nil {
		if ahead = a.waitlistAhead(pub); ahead != nil {
			awaited = &ahead.meter
		}
	}
	switch shortage := &seen.shortage; {
	case seen.decided:
		p.finish(pub, seen.outcome)
		return true
	case p.turnsBack(state, pub, awaited):
		return true
	case ahead != nil:
		a.join(pub, ahead)
		return false
	case awaited != nil:
		a.join(pub, a.waitlistFor(shortage))
		a.earmark(pub, shortage)
		return false
	case seen.short && !pub.resent && len(pub.command.Acks) == 0:
		p.refuse(pub, state.Accounts().Refusal(*shortage), shortage.MeterID)
		return true
	}
	pub.command.MayBlock = patient && !seen.short
	p.propose(pub)
	return true
}

// fetchFor brings back the records that a producer's waiting publications need, which a write-back
// has taken from memory, and then goes on with them.
func (a *admission) fetchFor(p *producer) {
	if p.fetching {
		return
	}
	p.fetching = true
	go func() {
		a.replica.Lock()
		defer a.replica.Unlock()
		a.replica.Look(func(state fsm.View) {
			for _, pub := range p.waiting {
				a.look(state, pub)
			}
		})
		if p.fetching = false; p.waitlist != nil {
			a.serve(p.waitlist)
		} else {
			p.resume()
		}
	}()
}

// claim adds claims to those ahead, or with a sign of -1 takes them off.
func (a *admission) claim(claims []account.Claim, sign int64) {
	for _, c := range claims {
		if total := a.ahead[c.MeterID] + sign*c.Amount.Int64(); total != 0 {
			a.ahead[c.MeterID] = total
		} else {
			delete(a.ahead, c.MeterID)
		}
	}
}

// resumeLater waits for the end of the entry, when all its claims have been taken off.
func (a *admission) resumeLater(p *producer) {
	a.leave(p)
	a.resumable = append(a.resumable, p)
}

func (a *admission) afterEntry() {
	for _, p := range a.resumable {
		p.resume()
	}
	a.resumable = nil
	a.serveSome(visitsPerEntry)
}
