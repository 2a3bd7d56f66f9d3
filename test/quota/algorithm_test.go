package quota

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestEveryRateAlgorithmAdmitsItsCountOverAllNodes(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
quotas:
  token:   {rate: 1/d, burst: 7}
  leaky:   {algorithm: leaky-bucket, rate: 1/d, burst: 7}
  sliding: {algorithm: sliding-window, rate: 7/d}
  fixed:   {algorithm: fixed-window, rate: 7/3650d}`)
		for _, quota := range []string{"token", "leaky", "sliding", "fixed"} {
			f.expectAdmitted(7, 20, quota, "")
			grant, err := f.via(1).TryAcquire(f.Ctx, quota, 1)
			if retry := f.refusal(err, client.ErrQuotaExceeded, quota); retry < time.Hour || grant.Remaining != 0 || grant.Limit != 7 {
				t.Errorf("%s: retry in %v, with %+v", quota, retry, grant)
			}
			if info := f.quota(quota); info.Admitted != 7 || info.Refused != 14 || *info.Remaining != 0 {
				t.Errorf("%s: %+v", quota, info)
			}
			_, err = f.via(2).TryAcquire(f.Ctx, quota, 8)
			f.refusal(err, client.ErrOverBurst, quota)
		}
	})
}

func TestWhoWaitsAsLongAsARefusalSaysIsAdmitted(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `
quotas:
  token:   {rate: 4/s, burst: 1}
  leaky:   {algorithm: leaky-bucket, rate: 4/s}
  sliding: {algorithm: sliding-window, rate: 1/250ms}
  fixed:   {algorithm: fixed-window, rate: 1/250ms}`)
		for _, quota := range []string{"token", "leaky", "sliding", "fixed"} {
			var err error
			for err == nil {
				_, err = f.via(0).TryAcquire(f.Ctx, quota, 1)
			}
			time.Sleep(f.refusal(err, client.ErrQuotaExceeded, quota))
			f.catchUp()
			f.expectAdmitted(1, 1, quota, "")
		}
	})
}

func TestASaturatedBucketAdmitsItsBurstAndItsRate(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {api: {rate: 160/s, burst: 20}}`)
		began := time.Now()
		var callers sync.WaitGroup
		for i := range 12 {
			callers.Go(func() {
				for range 15 {
					if err := f.via(i).Acquire(f.Ctx, "api", 1); err != nil {
						t.Error(err)
					}
				}
			})
		}
		callers.Wait()
		f.notBefore(began, time.Second, "180 at 160/s with a burst of 20")
	})
}

func TestNoSpanOfASlidingWindowHoldsMoreThanItsCount(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const count, period = 5, 500 * time.Millisecond
		f := setUp(t, `quotas: {api: {algorithm: sliding-window, rate: 5/500ms}}`)
		var asked []time.Time
		for i := range 3 * count {
			if i == 1 {
				time.Sleep(period * 4 / 5) // so that the rest push across the first one's edge
			}
			asked = append(asked, time.Now())
			f.Must(f.via(i).Acquire(f.Ctx, "api", 1))
			if i >= count {
				f.notBefore(asked[i-count], period, "six grants")
			}
		}
	})
}

func TestALeakyBucketPacesItsCallers(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {api: {algorithm: leaky-bucket, rate: 10/s, max_wait: 1m}}`)
		began, started := time.Now(), make(chan error, 6)
		for i := range cap(started) {
			go func() { started <- f.via(i).Acquire(f.Ctx, "api", 1) }()
		}
		for i := range cap(started) {
			f.Must(testkit.Receive(f, started))
			f.notBefore(began, time.Duration(i)*100*time.Millisecond, "a start")
		}
	})
}

func TestALeakyBucketRefusesWhatWouldWaitTooLong(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {api: {algorithm: leaky-bucket, rate: 1/h, max_wait: 30m}}`)
		f.Must(f.via(0).Acquire(f.Ctx, "api", 1))
		f.refusal(f.via(1).Acquire(f.Ctx, "api", 1), client.ErrQuotaExceeded, "api")
		if f.Ctx.Err() != nil {
			t.Error("the overflow waited instead of being refused")
		}
	})
}

func TestAConcurrencyQuotaNeverHasMoreOutThanItsLimit(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {pool: {algorithm: concurrency, limit: 3}}`)
		var out atomic.Int64
		var callers sync.WaitGroup
		for i := range 12 {
			callers.Go(func() {
				for range 5 {
					permit, err := f.via(i).Hold(f.Ctx, "pool", 1)
					if err != nil {
						t.Error(err)
						return
					}
					if now := out.Add(1); now > 3 {
						t.Errorf("%d permits are out", now)
					}
					time.Sleep(5 * time.Millisecond)
					out.Add(-1)
					permit.Release(errors.New("a failure gives the room back too"))
				}
			})
		}
		callers.Wait()
		f.catchUp()
		if info := f.quota("pool"); *info.Remaining != 3 || info.Admitted != 60 || info.Waiting != 0 {
			t.Errorf("afterwards: %+v with %d free", info, *info.Remaining)
		}
	})
}
