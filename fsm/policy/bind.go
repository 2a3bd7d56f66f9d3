package policy

import (
	"github.com/sluicemq/sluice/limits"
	"github.com/sluicemq/sluice/queue"
)

// direction says which way a bind method copies between settings and the fields that they decide.
// Each method lists its pairs once, so neither direction can forget one.
type direction bool

const (
	// resolving copies each setting that is given to its field, and leaves the other fields alone.
	resolving direction = true
	// spelling copies each field to its setting.
	spelling direction = false
)

func (q *Queue) bind(d direction, p *queue.Policy) {
	bindNonzero(d, &q.StoreLimit, &p.StoreLimit)
	bindNonzero(d, &q.MemoryLimit, &p.MemoryLimit)
	bindChoice(d, &q.Cursor, &p.MemoryCursor, cursorMemory, cursorDisk)
	bindValue(d, &q.ProducerFlowControl, &p.FlowControl)
	bindChoice(d, &q.WhenFull, &p.FailWhenFull, fullFail, fullBlock)
	bindNonzero(d, &q.FullTimeout, &p.FullTimeout)

	bindNonempty(d, &q.KeyHeader, &p.KeyHeader)
	bindNonzero(d, &q.KeyLimit, &p.KeyLimit)

	bindNumber(d, &q.Prefetch, &p.Prefetch)
	bindNumber(d, &q.AckTimeout, &p.AckTimeout)
	bindValue(d, &q.Ordered, &p.Ordered)
	bindValue(d, &q.Priorities, &p.Priorities)
	bindValue(d, &q.SelectorAware, &p.SelectorAware)

	bindNumber(d, &q.MaxAttempts, &p.MaxAttempts)
	bindNumber(d, &q.Backoff, &p.Backoff)
	bindNumber(d, &q.MaxBackoff, &p.MaxBackoff)
	bindNonempty(d, &q.RetryQueue, &p.RetryQueue)
	bindNonempty(d, &q.DeadLetter, &p.DeadLetter)
	bindNumber(d, &q.DedupWindow, &p.DedupWindow)

	bindChoice(d, &q.OnExpiry, &p.DropExpired, expiryDrop, expiryDeadLetter)
	bindNonzero(d, &q.KeepAcked, &p.KeepAcked)
	bindNonzero(d, &q.DeleteAfterIdle, &p.DeleteAfterIdle)

	bindNonempty(d, &q.PublishQuota, &p.PublishQuotas)
	bindNonempty(d, &q.DeliveryQuota, &p.DeliveryQuotas)
	if p.Breaker != nil {
		bindChoice(d, &q.Breaker.Per, &p.BreakerPerKey, perKey, perQueue)
		q.Breaker.bind(d, p.Breaker)
	}
}

func (b *Breaker) bind(d direction, r *limits.BreakerRule) {
	bindNonzero(d, &b.FailureRatio, &r.FailureRatio)
	bindNonzero(d, &b.SlowCall, &r.SlowCall)
	bindNonzero(d, &b.SlowRatio, &r.SlowRatio)
	bindNumber(d, &b.MinCalls, &r.MinCalls)
	bindNumber(d, &b.Window, &r.Window)
	bindNumber(d, &b.OpenFor, &r.OpenFor)
	bindNumber(d, &b.Probes, &r.Probes)
}

type number interface{ ~int | ~int64 }

func bindValue[V any](d direction, setting **V, field *V) {
	if d == spelling {
		*setting = new(*field)
	} else if *setting != nil {
		*field = **setting
	}
}

func bindNumber[S, F number](d direction, setting **S, field *F) {
	if d == spelling {
		*setting = new(S(*field))
	} else if *setting != nil {
		*field = F(**setting)
	}
}

// bindNonzero is for a number whose zero means none, and is not spelt.
func bindNonzero[S, F number](d direction, setting **S, field *F) {
	if d == resolving || *field != 0 {
		bindNumber(d, setting, field)
	}
}

// bindNonempty is for a name or a list, which is not spelt when it is empty.
func bindNonempty[V string | []string](d direction, setting **V, field *V) {
	if d == resolving || len(*field) > 0 {
		bindValue(d, setting, field)
	}
}

// bindChoice is for a choice of two words that decides a bool.
func bindChoice(d direction, setting **string, field *bool, whenTrue, whenFalse string) {
	switch {
	case d == spelling && *field:
		*setting = new(whenTrue)
	case d == spelling:
		*setting = new(whenFalse)
	case *setting != nil:
		*field = **setting == whenTrue
	}
}
