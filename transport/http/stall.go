package http

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/refusal"
)

const (
	maxScrapers = 64
	// scraperMemory outlasts any scrape interval at which Prometheus keeps a series alive.
	scraperMemory = 10 * time.Minute
)

// stallGuard lets a node whose disk hangs say so to Prometheus. A full scrape takes the replica's
// lock, which Apply holds while it reads the disk, and so does the check of a login. So a stalled node
// gives only the series that need no lock, to the logins that it last let in. A node that is
// without its data has no users to check a login against, and gives those series to anyone.
type stallGuard struct {
	integrity func() cluster.Integrity
	full      responder
	key       []byte

	mu sync.Mutex
	// scrapers has when each login was last answered.
	scrapers map[scraper]time.Time
}

// scraper stands for a login, and means nothing outside this process.
type scraper [sha256.Size]byte

func newStallGuard(integrity func() cluster.Integrity, full responder) *stallGuard {
	return &stallGuard{integrity: integrity, full: full, key: []byte(rand.Text()), scrapers: map[scraper]time.Time{}}
}

func (g *stallGuard) serve(w http.ResponseWriter, r *http.Request) error {
	who := g.scraperOf(r)
	if integrity := g.integrity(); integrity.Condition == cluster.Stalled && !fromForeignPage(r) && g.renew(who) {
		expose(w, r, func(s scrape) { s.integrity(integrity) })
		return nil
	}
	err := g.full(w, r)
	if err == nil {
		g.remember(who, time.Now())
	} else if refusesLogin(err) {
		g.forget(who)
	}
	if integrity := g.integrity(); isUnavailable(err) && (integrity.Condition == cluster.Damaged || integrity.Condition == cluster.Rebuilding) {
		expose(w, r, func(s scrape) { s.integrity(integrity) })
		return nil
	}
	return err
}

func isUnavailable(err error) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused.Code == refusal.Unavailable
}

func refusesLogin(err error) bool {
	refused, ok := errors.AsType[*refusal.Error](err)
	return ok && refused != errForeignPage && refused.Code.Info().Cause == refusal.Access
}

func (g *stallGuard) scraperOf(r *http.Request) scraper {
	mac := hmac.New(sha256.New, g.key)
	mac.Write([]byte(r.Header.Get("Authorization")))
	return scraper(mac.Sum(nil))
}

func (g *stallGuard) renew(who scraper) (known bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, known = g.scrapers[who]; known {
		g.scrapers[who] = time.Now()
	}
	return known
}

// remember is where logins expire, as one that is forgotten during a stall cannot be checked anew.
func (g *stallGuard) remember(who scraper, now time.Time) {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.scrapers, func(each scraper, last time.Time) bool { return each == who || now.Sub(last) > scraperMemory })
	if len(g.scrapers) < maxScrapers {
		g.scrapers[who] = now
	}
}

func (g *stallGuard) forget(who scraper) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.scrapers, who)
}
