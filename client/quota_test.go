package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
)

func TestARefusalNamesTheQuotaAndChargesNoOther(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "key")
		key := client.QuotaKey(f.Queue)
		f.Must(f.Client.Acquire(f.Ctx, "signups, hourly", 1, key))
		grant, err := f.Client.TryAcquire(f.Ctx, "signups,hourly", 1, key)
		if refusal, _ := errors.AsType[*client.Error](err); !errors.Is(err, client.ErrQuotaExceeded) ||
			refusal.Limit != "hourly" || refusal.RetryAfter < 50*time.Minute || grant.Quota != "hourly" {
			t.Fatalf("got %+v, %+v", grant, refusal)
		}
		if grant, err = f.Client.TryAcquire(f.Ctx, "signups", 1, key); err != nil || grant.Limit != 2 || grant.Remaining != 0 {
			t.Fatalf("got %+v, %v", grant, err)
		}
		testkit.ErrorIs(f, f.Client.Acquire(f.Ctx, "signups", 3, key), client.ErrOverBurst)
		testkit.ErrorIs(f, f.Client.Acquire(f.Ctx, "hourly", 1, key, client.MaxWait(10*time.Millisecond)), client.ErrQuotaExceeded)
		testkit.ErrorIs(f, f.Client.Acquire(f.Ctx, "unheard-of", 1), client.ErrNotFound)
	})
}

func TestAcquireWaitsForItsTurn(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, "key")
		began := time.Now()
		for range 5 {
			f.Must(f.Client.Acquire(f.Ctx, "paced", 1, client.QuotaKey(f.Queue)))
		}
		if took := time.Since(began); took < 200*time.Millisecond || took > 210*time.Millisecond {
			t.Errorf("5 grants at 20/s took %v", took)
		}
	})
}

func TestAPermitIsHeldUntilItIsReleasedOrItsClientEnds(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUpOnThree(t, "key")
		other, key := f.Via(1), client.QuotaKey(f.Queue)
		permit, err := f.Client.Hold(f.Ctx, "database", 1, key)
		f.Must(err)
		_, err = other.Client.Hold(f.Ctx, "database", 1, key, client.MaxWait(0))
		testkit.ErrorIs(f, err, client.ErrQuotaExceeded)

		// Neither a caller that left the line nor one that asked for no permit keeps any room.
		impatient, cancel := context.WithCancel(f.Ctx)
		time.AfterFunc(20*time.Millisecond, cancel)
		_, err = f.Client.Hold(impatient, "database", 1, key)
		testkit.ErrorIs(f, err, context.Canceled)
		permit.Release(nil)
		f.Must(f.Client.Acquire(f.Ctx, "database", 1, key))

		permit, err = other.Client.Hold(f.Ctx, "database", 1, key)
		f.Must(err)
		f.Must(other.Client.Close())
		testkit.Receive(f, permit.Lost())
		_, err = f.Client.Hold(f.Ctx, "database", 1, key)
		f.Must(err)
	})
}
