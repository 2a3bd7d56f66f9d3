package history

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluicemq/sluice/client"
)

// clerk enters calls one after the other.
type clerk struct{ *Ledger }

func (clerk) next() time.Time {
	time.Sleep(time.Second)
	return time.Now()
}

func (c clerk) grant(costs Amounts, g Grant) Permit { return c.Acquired(c.next(), costs, g, nil) }

// takes enters a grant of the quota a, whose limit is 10.
func (c clerk) takes(n, remaining int64) Permit {
	return c.grant(Amounts{"a": n}, Grant{Quota: "a", Limit: 10, Remaining: remaining})
}

// Each story ends with a figure that is sound, and is told again with forged ones.
func TestALedgerCatchesEachForgedBalance(t *testing.T) {
	limits, lost, month := map[string]int64{"": 10, "pro": 20, "banned": 0, "staff": Unlimited}, errors.New("lost"), (30 * 24 * time.Hour).Milliseconds()
	for name, c := range map[string]struct {
		a      Counter
		sound  int64
		forged []int64
		story  func(c clerk, figure int64)
	}{
		"each quota has its own cost": {Counter{}, 2, []int64{1, 3}, func(c clerk, left int64) {
			c.grant(Amounts{"a": 7, "b": 9}, Grant{Quota: "b", Limit: 10, Remaining: 1})
			c.takes(1, left)
		}},
		"a refusal charges none": {Counter{}, 9, []int64{8}, func(c clerk, left int64) {
			c.Acquired(c.next(), Amounts{"a": 1, "b": 11}, Grant{}, client.ErrQuotaExceeded)
			c.takes(1, left)
		}},
		"every quota must have room": {Counter{}, 10, []int64{11}, func(c clerk, n int64) {
			c.grant(Amounts{"a": 10, "b": n}, Grant{Quota: "a", Limit: 10})
		}},
		"a cost of 0 needs a unit": {Counter{}, 1, []int64{0}, func(c clerk, left int64) {
			c.takes(10-left, left)
			c.takes(0, left)
		}},
		"a lost request is charged once at most": {Counter{}, 6, []int64{3, 7}, func(c clerk, left int64) {
			c.Acquired(c.next(), Amounts{"a": 3}, Grant{}, lost)
			c.takes(1, left)
		}},
		"a new plan refills nothing": {Counter{}, 11, []int64{19, 1}, func(c clerk, left int64) {
			c.takes(8, 2)
			c.Assigned(c.next(), "staff", nil)
			c.grant(Amounts{"a": 50}, Grant{Quota: "a"})
			c.Assigned(c.next(), "pro", nil)
			c.grant(Amounts{"a": 1}, Grant{Quota: "a", Limit: 20, Remaining: left})
		}},
		"a plan holds at once": {Counter{}, 0, []int64{1}, func(c clerk, grants int64) {
			c.Assigned(c.next(), "banned", nil)
			for range grants {
				c.takes(1, 9)
			}
		}},
		"a reset is of one counter": {Counter{}, 9, []int64{4}, func(c clerk, left int64) {
			c.grant(Amounts{"a": 5, "b": 1}, Grant{Quota: "a", Limit: 10, Remaining: 5})
			c.WasReset(c.next(), "a", nil)
			c.takes(1, left)
			c.grant(Amounts{"b": 1}, Grant{Quota: "b", Limit: 10, Remaining: 8})
		}},
		"settling twice counts once": {Counter{}, 5, []int64{7, 3}, func(c clerk, left int64) {
			p := c.takes(6, 4)
			c.Released(c.next(), p, Amounts{"a": 4}, lost)
			c.Released(c.next(), p, Amounts{"a": 4}, nil)
			c.takes(1, left)
		}},
		"an overrun is charged": {Counter{}, 1, []int64{7}, func(c clerk, left int64) {
			p := c.takes(2, 8)
			c.Released(c.next(), p, Amounts{"a": 8}, nil)
			c.takes(1, left)
		}},
		"an overdraft needs a unit": {Counter{Overdraft: true}, 1, []int64{0}, func(c clerk, left int64) {
			c.takes(10-left, left)
			c.takes(50, 0)
		}},
		"a cold bucket charges three times": {Counter{WarmsUp: true}, 3, []int64{7}, func(c clerk, left int64) {
			c.takes(2, 1)
			c.takes(1, left)
		}},
		"a month refills only as it ends": {Counter{Monthly: true}, month, []int64{1000}, func(c clerk, reset int64) {
			c.takes(10, 0)
			c.grant(Amounts{"a": 1}, Grant{Quota: "a", Limit: 10, Remaining: 9, ResetMS: reset})
		}},
		"a lost permit comes back once at most": {Counter{Adaptive: true}, 8, []int64{10}, func(c clerk, left int64) {
			c.Acquired(c.next(), Amounts{"a": 2}, Grant{}, lost)
			c.takes(1, 7)
			c.takes(1, left)
		}},
		"an adaptive limit keeps under its ceiling": {Counter{Adaptive: true}, 7, []int64{11}, func(c clerk, limit int64) {
			p := c.takes(10, 0)
			c.Released(c.next(), p, nil, nil)
			c.grant(Amounts{"a": 1}, Grant{Quota: "a", Limit: limit, Remaining: limit - 1})
		}},
	} {
		for _, figure := range append(c.forged, c.sound) {
			synctest.Test(t, func(t *testing.T) {
				h := New(nil)
				c.a.Quota, c.a.Limits = "a", limits
				c.story(clerk{h.NewLedger(name, c.a, Counter{Quota: "b", Limits: limits})}, figure)
				if found := h.Check(); (len(found[Misbilled]) == 0) != (figure == c.sound) {
					t.Errorf("%s: with %d, where %d is sound, the check found: %v", name, figure, c.sound, found)
				}
			})
		}
	}
}
