package footprint

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
)

// BenchmarkAMillionKeysOnPlans compares grants by a quota that has plans with those by one that has none, in turns.
func BenchmarkAMillionKeysOnPlans(b *testing.B) {
	const rounds, targetSlowdown = 9, 10
	keys := scaled(1_000_000)
	measure(b, func(r *rig) {
		c := r.dial(0)
		_, err := c.Do(b.Context(), http.MethodPut, "/v1/policy", []byte(`
quotas:
  plain:  {rate: 1000000/h, per: key}
  tiered: {rate: 0/h, per: key, plans: {pro: {rate: 1000000/h}}}`))
		testkit.Must(b, err)
		began := time.Now()
		for first := 0; first < keys; first += 20_000 {
			var part []admin.Assignment
			for i := first; i < min(first+20_000, keys); i++ {
				part = append(part, admin.Assignment{Key: apiKey(i), Plan: "pro"})
			}
			body, err := json.Marshal(part)
			testkit.Must(b, err)
			_, err = c.Do(b.Context(), http.MethodPatch, "/v1/plans", body)
			testkit.Must(b, err)
		}
		b.Logf("the import took %v", time.Since(began).Round(time.Second))
		r.kill()
		r.Start()
		c = r.dial(0)
		r.grants(c, "plain", 1, 1)
		now, _ := r.Nodes[0].RSS()
		b.Logf("after a restart a node has %d MiB", now/mib)

		for _, load := range []struct{ callers, inUse int }{{1, keys}, {64, 1000}, {64, keys}} {
			var slowdowns []float64
			for range rounds {
				slowdowns = append(slowdowns, 100*(r.grants(c, "plain", load.callers, load.inUse)/r.grants(c, "tiered", load.callers, load.inUse)-1))
			}
			slices.Sort(slowdowns)
			report(b, fmt.Sprintf("%%-slower/%d-callers/%d-keys", load.callers, load.inUse), slowdowns[rounds/2], targetSlowdown)
		}
	})
}

// apiKey is the i-th of many keys in no order.
func apiKey(i int) string {
	return fmt.Sprintf("sk_%x", sha256.Sum256(binary.AppendUvarint(nil, uint64(i))))[:27]
}

// grants returns how many a second the callers get, each for a random one of the keys in use.
func (r *rig) grants(c *client.Client, quota string, callers, inUse int) float64 {
	var granted atomic.Int64
	var all errgroup.Group
	began := time.Now()
	for range callers {
		all.Go(func() error {
			for time.Since(began) < time.Second {
				if err := c.Acquire(r.b.Context(), quota, 1, client.QuotaKey(apiKey(rand.IntN(inUse)))); err != nil {
					return err
				}
				granted.Add(1)
			}
			return nil
		})
	}
	testkit.Must(r.b, all.Wait())
	return float64(granted.Load()) / time.Since(began).Seconds()
}
