package http

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/refusal"
)

// fullScrape marks an answer that went through the broker, and so would hang with the disk.
const fullScrape = "full"

type guardedNode struct {
	*stallGuard
	condition cluster.Condition
	refused   error
}

func newGuardedNode() *guardedNode {
	n := &guardedNode{condition: cluster.Sound}
	n.stallGuard = newStallGuard(
		func() cluster.Integrity {
			return cluster.Integrity{Condition: n.condition, Repairs: 2, Scrubs: 5, ScrubAge: 70}
		},
		func(w http.ResponseWriter, _ *http.Request) error {
			fmt.Fprint(w, fullScrape)
			return n.refused
		})
	return n
}

func (n *guardedNode) scrape(password, site string) string {
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, metricsPath, nil)
	r.SetBasicAuth("prometheus", password)
	r.Header.Set("Sec-Fetch-Site", site)
	_ = n.serve(w, r) // it is n.refusal
	return w.Body.String()
}

func TestAStalledNodeSaysSoWithoutItsBroker(t *testing.T) {
	n := newGuardedNode()
	n.scrape("right", "")
	n.condition = cluster.Stalled
	text := n.scrape("right", "")
	for _, series := range []string{
		`sluice_node_condition{condition="stalled"} 1`, `sluice_node_condition{condition="sound"} 0`,
		"sluice_node_repairs_total 2", "sluice_node_scrubs_total 5", "sluice_node_scrub_age_seconds 70",
	} {
		if !strings.Contains(text, "\n"+series+"\n") {
			t.Errorf("no %s in:\n%s", series, text)
		}
	}
	n.condition = cluster.Damaged
	if text := n.scrape("right", ""); text != fullScrape {
		t.Errorf("a node whose disk answers gave %.80q", text)
	}
}

func TestAStallLetsNobodyNewIn(t *testing.T) {
	n := newGuardedNode()
	n.scrape("right", "")
	n.scrape("revoked", "")
	n.refused = refusal.New(refusal.Unauthenticated, "wrong")
	n.scrape("revoked", "")
	n.scrape("wrong", "")
	n.condition = cluster.Stalled
	for _, password := range []string{"revoked", "wrong", "new"} {
		if n.scrape(password, "") != fullScrape {
			t.Errorf("the %s password was not checked", password)
		}
	}
	n.refused = errForeignPage
	if n.scrape("right", "cross-site") != fullScrape {
		t.Error("another origin's page was answered")
	}
	if n.scrape("right", "") == fullScrape {
		t.Error("the refusals of others shut the right login out")
	}
}

func TestScrapersAreRememberedWithinBounds(t *testing.T) {
	n := newGuardedNode()
	for i := range 2 * maxScrapers {
		n.scrape(fmt.Sprint(i), "")
	}
	if len(n.scrapers) != maxScrapers {
		t.Errorf("%d logins are remembered, want %d", len(n.scrapers), maxScrapers)
	}
	n.remember(scraper{}, time.Now().Add(scraperMemory+time.Second))
	if len(n.scrapers) != 1 {
		t.Errorf("%d logins are remembered, want only the one that still scrapes", len(n.scrapers))
	}
}
