package quota

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

var errDown = errors.New("the partner is down")

// call makes one call behind a breaker, and waits until every node knows its result.
func (f *fixture) call(node int, breaker, key string, result error) {
	f.Helper()
	f.hold(f.via(node), breaker, client.QuotaKey(key)).Release(result)
	f.catchUp()
}

func (f *fixture) awaitState(breaker, state string) {
	f.Helper()
	testkit.Until(f, "the breaker is "+state, func() bool { return f.quota(breaker).State == state })
}

// awaitProbe tries until the breaker lets a call through.
func (f *fixture) awaitProbe(breaker string) (probe *client.Permit) {
	f.Helper()
	testkit.Until(f, "a probe is let through", func() bool {
		var err error
		probe, err = f.via(1).Hold(f.Ctx, breaker, 1)
		return err == nil
	})
	return probe
}

func TestFailuresOnAnyNodeOpenABreakerForAllAndForOneKey(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {bank: {algorithm: breaker, failure_ratio: 0.5, min_calls: 4, window: 1h, open_for: 1h, per: key}}`)
		for i, result := range []error{errDown, nil, nil, nil, errDown, errDown} {
			f.call(i, "bank", "visa", result)
		}
		for i := range f.clients {
			_, err := f.via(i).Hold(f.Ctx, "bank", 1, client.QuotaKey("visa"))
			if retry := f.refusal(err, client.ErrBreakerOpen, "bank"); retry < 50*time.Minute {
				t.Errorf("retry in %v", retry)
			}
		}
		f.call(0, "bank", "amex", nil)
		if hot := f.quota("bank").Hottest; hot[0].State != "open" || hot[1].State != "closed" {
			t.Errorf("the keys are %+v", hot)
		}
	})
}

func TestSlowCallsOpenABreaker(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `quotas: {bank: {algorithm: breaker, slow_call: 50ms, min_calls: 2, window: 1h, open_for: 1h}}`)
		for _, permit := range []*client.Permit{f.hold(f.via(0), "bank"), f.hold(f.via(1), "bank")} {
			time.Sleep(100 * time.Millisecond)
			permit.Release(nil)
		}
		f.awaitState("bank", "open")
	})
}

func TestAProbeReopensABreakerOrExpiresOrClosesIt(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const openFor = 300 * time.Millisecond
		f := setUp(t, `quotas: {bank: {algorithm: breaker, min_calls: 1, open_for: 300ms}}`)
		began := time.Now()
		f.call(0, "bank", "", errDown)
		f.awaitProbe("bank").Release(errDown)
		f.notBefore(began, openFor, "the first probe")
		f.catchUp()
		f.awaitProbe("bank") // and never reports
		f.notBefore(began, 2*openFor, "the probe after a failed one")
		f.awaitProbe("bank").Release(nil)
		f.notBefore(began, 3*openFor, "the probe after a silent one")
		f.awaitState("bank", "closed")
	})
}

func TestAQueuesBreakerPausesAndProbesInsteadOfDeadLettering(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		const messages = 200
		openFor := clustertest.Size(300*time.Millisecond, 300*time.Millisecond, 15*time.Second)
		f := setUp(t, `queues: {jobs: {max_attempts: 3, backoff: 20ms, breaker: {min_calls: 10, open_for: `+openFor.String()+`}}}`)
		f.publish("jobs", "", messages)
		var down atomic.Bool
		down.Store(true)
		began := time.Now()
		arrivals := f.consume("jobs", 2, func(*client.Message) error {
			if down.Load() {
				return errDown
			}
			return nil
		})
		testkit.Until(f, "the breaker has had its failures", func() bool {
			info := f.queue("jobs")
			return info.Failed >= 10 && info.Unacked == 0
		})
		opened := arrivals.count("")
		time.Sleep(4 * openFor)
		testkit.Until(f, "it has probed twice", func() bool { return arrivals.count("") >= opened+2 })
		probes, most := arrivals.count("")-opened, int(time.Since(began)/openFor)+1
		if probes > most {
			t.Errorf("%d deliveries while open, want at most %d", probes, most)
		}

		down.Store(false)
		testkit.Until(f, "the queue is empty", func() bool { info := f.queue("jobs"); return info.Acked+info.Dead == messages })
		if dead := f.queue("jobs").Dead; dead > messages/20 {
			t.Errorf("%d of %d were dead-lettered, after %d deliveries and %d probes", dead, messages, opened, probes)
		}
	})
}

func TestAQueuesBreakerPerKeyPausesOnlyTheFailingKey(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `queues: {hooks: {max_attempts: 0, backoff: 1ms, breaker: {min_calls: 5, window: 1h, open_for: 1h, per: key}}}`)
		var down atomic.Bool
		down.Store(true)
		f.publish("hooks", "broken", 10)
		arrivals := f.consume("hooks", 1, func(m *client.Message) error {
			if m.Key == "broken" && down.Load() {
				return errDown
			}
			return nil
		})
		testkit.Until(f, "the failing key is paused", func() bool {
			info := f.queue("hooks")
			return info.Failed >= 5 && info.Unacked == 0
		})
		paused := arrivals.count("broken")
		f.publish("hooks", "sound", 50)
		f.awaitAcked("hooks", 50)
		if got := arrivals.count("broken"); got != paused {
			t.Errorf("the failing key got %d more", got-paused)
		}

		down.Store(false)
		f.set(`queues: {hooks: {breaker: {open_for: 10ms}}}`)
		f.awaitAcked("hooks", 60)
	})
}

func TestSlowHandlersOpenAQueuesBreaker(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		f := setUp(t, `queues: {jobs: {breaker: {slow_call: 20ms, min_calls: 3, window: 1h, open_for: 1h}}}`)
		f.publish("jobs", "", 3)
		f.consume("jobs", 1, func(*client.Message) error {
			time.Sleep(60 * time.Millisecond)
			return nil
		})
		f.awaitAcked("jobs", 3)
		f.publish("jobs", "", 5)
		if info := f.queue("jobs"); info.Ready != 5 || info.Delivered != 3 {
			t.Errorf("with idle workers and an open breaker: %+v", info)
		}
	})
}
