package console

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

func (s *site) publishOne(queue, body string, options ...client.PublishOption) uint64 {
	s.Helper()
	id, err := s.client.Publish(s.Context(), queue, []byte(body), options...)
	testkit.Must(s, err)
	return id
}

// settle has a handler end so many messages of a queue.
func (s *site) settle(queue string, count int, outcome func(body string) error) {
	s.Helper()
	ctx, stop := context.WithCancel(s.Context())
	defer stop()
	testkit.Must(s, s.client.Consume(ctx, queue, func(_ context.Context, m *client.Message) error {
		if count--; count == 0 {
			stop()
		}
		return outcome(string(m.Body))
	}, client.Concurrency(1), client.Prefetch(0)))
}

// kill makes dead letters, each with its body as the reason.
func (s *site) kill(queue string, reasons ...string) {
	s.Helper()
	for _, reason := range reasons {
		s.publish(queue, 1, reason)
	}
	s.settle(queue, len(reasons), func(body string) error { return client.Hopeless(errors.New(body)) })
}

// hold has a consumer take a queue's first message, and keep it until the test ends.
func (s *site) hold(queue string) {
	s.Helper()
	taken, ended := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(ended)
		_ = s.client.Consume(s.Context(), queue, func(context.Context, *client.Message) error { // it ends with the test
			testkit.Offer(taken, struct{}{})
			<-s.Context().Done()
			return nil
		}, client.Concurrency(1), client.Prefetch(0))
	}()
	s.Cleanup(func() { <-ended })
	testkit.Receive(s, taken)
}

// targets lists the first group of each match of a pattern in the page.
func (p page) targets(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(p.html, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// links lists where the links with that text lead.
func (p page) links(text string) []string {
	return p.targets(`href="([^"]*)"[^>]*>` + regexp.QuoteMeta(html.EscapeString(text)) + `</a>`)
}

// agree opens the question before a change, and answers it.
func (s *site) agree(path, question string, form url.Values, answer ...string) page {
	s.Helper()
	action := s.expect("GET "+path, nil, http.StatusOK, question).targets(`id="question" method="post" action="([^"]*)"`)[0]
	return s.expect("POST "+action, form, http.StatusOK, answer...)
}

const jobs = "/console/queue/messages?name=jobs"

func TestFiltersChooseMessagesAndPagesReachThemAll(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t)
		s.publish("jobs", 470, "plain", client.Key("ann"))
		id := s.publishOne("jobs", "special", client.Key("bob"), client.Header("region", "eu"), client.Delay(time.Hour))
		seen := map[string]bool{}
		for next := []string{jobs + "&id=&key=ann&state=&origin=&where=+"}; len(next) > 0; {
			got := s.expect("GET "+next[0], nil, http.StatusOK)
			for _, pick := range got.targets(`name="pick" value="([^"]*)"`) {
				seen[pick] = true
			}
			next = got.links("Next")
		}
		testkit.Equal(t, "the messages on all pages", len(seen), 470)
		for _, filter := range []string{fmt.Sprint("id=", id), "key=bob", "state=delayed", "where=" + url.QueryEscape("region = 'eu'")} {
			s.expect("GET "+jobs+"&"+filter, nil, http.StatusOK, "delayed bob special", "1 on this page")
		}
		s.expect("GET "+jobs+"&origin=other", nil, http.StatusOK, "No message matches")
		got := s.expect("GET "+jobs+"&key=bob&where=region+%3D", nil, http.StatusBadRequest, "the selector")
		if !strings.Contains(got.html, `value="region ="`) || !strings.Contains(got.html, `value="bob"`) {
			t.Error("the form lost what was typed")
		}
	})
}

func TestTheSearchBoxFindsAMessageOrAQueue(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t)
		id := s.publishOne("jobs", "work", client.Header("region", "eu"))
		find := func(text any, status int, fragments ...string) {
			t.Helper()
			s.expect("GET /console/search?q="+url.QueryEscape(fmt.Sprint(text)), nil, status, fragments...)
		}
		find(id, http.StatusOK, "In jobs ready", "the queue has no consumer", "region eu", "Body work")
		find(" jobs ", http.StatusOK, "Health Messages")
		find("job", http.StatusOK, "1–1 of 1")
		find(id+1000, http.StatusNotFound, "no message has had the id")
		s.publish(fmt.Sprint(id), 1, "")
		find(id, http.StatusOK, "In jobs ready", "also a queue named")
	})
}

func TestAMapMessageShowsItsEntries(t *testing.T) {
	t.Parallel()
	s := newStagedSite(t)
	s.await("/console/queues", "No queues yet")
	const entries = "\x00\x00\x00\x03" + "\x00\x03<b>\x09\x00\x03<i>" + "\x00\x04none\x00" + "\x00\x05total\x05\x00\x00\x00\x2a"
	sent := jmsmodel.Message{
		ID:          jmsmodel.MessageID{Connection: "ID:shop-1", Session: 1, Producer: 2, Sequence: 3},
		Destination: jmsmodel.ParseDestination("jobs", jmsmodel.Queue), Persistent: true, Form: jmsmodel.Map, Body: []byte(entries),
	}
	converted, refused := sent.ToBroker(time.Now())
	testkit.Must(t, refused.OrNil())
	testkit.Eventually(t, func() error {
		caller, err := s.admin.As(t.Context(), auth.Login{})
		if err == nil {
			_, err = caller.Publish(t.Context(), converted[0])
		}
		return err
	})
	s.expect("GET /console/search?q=ID:shop-1:1:2:3", nil, http.StatusOK, "In jobs", "Map <b> <i> none null total 42")
}

func TestAChangeIsCountedFirstAndReportsWhatIsHeld(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t)
		s.publish("jobs", 3, "work", client.Key("ann"))
		s.hold("jobs")
		s.publish("jobs", 2, "work", client.Key("bob"))
		const ask = "/console/queue/confirm?name=jobs&verb="
		s.expect("GET "+ask+"purge&key=&where=+", nil, http.StatusOK, "Delete 4 messages?", "No filter is set", "every message")
		s.expect("GET "+ask+"purge&where=1%3D1", nil, http.StatusOK, "The filter matches every message")
		s.expect("GET "+ask+"purge&key=eve", nil, http.StatusOK, "nothing to purge")
		for _, slip := range []string{"kye=ann", "selection=true", "pick=", "where=%3D"} {
			s.expect("POST /console/queue/purge?name=jobs&"+slip, nil, http.StatusBadRequest)
		}
		s.agree(ask+"purge&key=ann", "Delete 2 messages?", nil, "Purged 2 messages. Left alone: 1 message that consumers hold.")
		s.expect("POST /console/queue/move?name=jobs&key=bob", url.Values{"to": {"jobs"}}, http.StatusBadRequest, "Move 2 messages?", "name another queue")
		s.agree(ask+"move&key=bob", "Move 2 messages?", url.Values{"to": {"later"}}, "Moved 2 messages.")
		s.expect("GET /console/queue?name=later", nil, http.StatusOK, "Ready 2 ")
		typo := url.Values{"to": {"latre"}}
		asked := s.expect("POST /console/queue/move?name=later", typo, http.StatusConflict, `did you mean "later"?`)
		s.expect("POST "+asked.targets(`id="question" method="post" action="([^"]*)"`)[0], typo, http.StatusOK, "Moved 2 messages.")
	})
}

func TestAChangeThatStopsSaysWhyOnItsOwnPage(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Policy(`queues: {small: {store_limit: 4KiB}}`))
		s.publish("jobs", 10, strings.Repeat("x", 1000))
		const ask = "/console/queue/confirm?name=jobs&verb=move"
		picks := s.expect("GET "+jobs, nil, http.StatusOK).targets(`name="pick" value="([^"]*)"`)
		to := url.Values{"to": {"small"}}
		s.agree(ask+"&"+url.Values{"pick": picks}.Encode(), "Move 10 messages?", to, "later in the selection", "The move has stopped", `"small" is full`)
		s.agree(ask, "every message", to, "The move has stopped", "Moved 0 messages")
	})
}

func TestDeadLettersAreGroupedAndAGroupGoesBackAlone(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Policy(`queues: {jobs: {dead_letter: graves}, mail: {dead_letter: graves}}`))
		const reason = "it's\nbroken"
		s.kill("jobs", reason, reason, reason)
		s.kill("mail", reason, reason)
		for i := range 25 {
			s.kill("jobs", fmt.Sprint("no user ", i))
		}
		s.expect("GET /console/queues", nil, http.StatusOK, "graves dead letters 30", "jobs 0")
		got := s.expect("GET /console/queue/messages?name=graves", nil, http.StatusOK,
			"30 dead letters", "it's broken jobs 3", "it's broken mail 2", "Other reasons or origins: 7 dead letters")
		group := s.expect("GET "+got.links(reason)[0], nil, http.StatusOK, "3 on this page")
		s.agree(group.links("Retry")[0], "Retry 3 messages?", nil, "Sent 3 dead letters back.", "No message matches")
		s.expect("GET /console/queues", nil, http.StatusOK, "graves dead letters 27", "jobs no consumers 3", "mail 0")
	})
}

func TestAnAckedMessageIsShownAndReplayed(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Policy(`queues: {jobs: {keep_acked: 1h}}`))
		s.publish("jobs", 2, "work")
		s.settle("jobs", 2, func(string) error { return nil })
		s.await(jobs, "It keeps 2 acked messages")
		s.expect("GET /", nil, http.StatusOK, "of acked messages are kept")
		got := s.expect("GET "+jobs+"&state=acked", nil, http.StatusOK, "acked no key work")
		s.agree(got.links("Replay")[1], "Replay 1 message?", nil, "Replayed 1 message.")
		s.expect("GET /console/queue?name=jobs", nil, http.StatusOK, "Ready 1 ")
	})
}

func TestAKeyIsPausedAndResumedOnItsPage(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Policy(`queues: {jobs: {key_limit: 1MiB}}`))
		s.publish("jobs", 2, "work", client.Key("ann"))
		key := s.expect("GET /console/queue?name=jobs", nil, http.StatusOK).links("ann")[0]
		s.expect("GET "+key, nil, http.StatusOK, "Ready 2", "key_limit of 1.0 MiB")
		s.expect("POST /console/key/pause?name=jobs&key=", nil, http.StatusBadRequest)
		s.expect("POST /console/key/pause?name=jobs&key=ann", nil, http.StatusOK, "Key ann paused", "key_paused")
		s.expect("GET /console/queue?name=jobs", nil, http.StatusOK, "Paused keys Each is resumed on its own page. ann")
		s.expect("POST /console/key/resume?name=jobs&key=ann", nil, http.StatusOK, "have resumed", "Pause Purge")
	})
}

func TestSchedulesConnectionsAndTheAuditTrailHavePages(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t, sluicetest.Policy(`schedules: {tick: {every: 1s, queue: ticks, body: tick}}`))
		s.await("/console/schedules", "tick every 1s ticks")
		s.publish("jobs", 1, "work")
		s.hold("jobs")
		got := s.expect("GET /console/connections?queue=jobs", nil, http.StatusOK, "jobs 1 unacked", "1 on this page")
		s.expect("GET /console/connections?node=n9", nil, http.StatusNotFound, "there is no node")
		s.expect("POST "+got.targets(`action="(/console/connection/close[^"]*)"`)[0], nil, http.StatusOK, "closed. It held 1 message.")
		for i := range 50 {
			s.expect(fmt.Sprint("POST /console/key/pause?name=jobs&key=k", i), nil, http.StatusOK)
		}
		newest := s.expect("GET /console/audit", nil, http.StatusOK, "pause queue jobs", "key k49")
		s.expect("GET /console/audit"+newest.links("Next")[0], nil, http.StatusOK, "close connection")
	})
}

func TestNoNewFormIsOpenToOtherSitesOrToViewers(t *testing.T) {
	testkit.FakeTime(t, func(t *testing.T) {
		s := newSite(t).lock()
		for _, path := range []string{
			"/console/queue/move?name=shop.orders&to=shop.b", "/console/queue/replay?name=shop.orders", "/console/connection/close?id=x",
			"/console/key/pause?name=shop.orders&key=k", "/console/key/resume?name=shop.orders&key=k", "/console/operation/cancel?id=x",
		} {
			s.login = url.UserPassword("root", password)
			testkit.Equal(t, path+" from another site", s.do("POST "+path, nil, "Sec-Fetch-Site: cross-site").status, http.StatusForbidden)
			s.expect("GET "+path, nil, http.StatusNotFound)
			if s.login = url.UserPassword("ann", password); !strings.Contains(path, "operation") {
				s.expect("POST "+path, nil, http.StatusForbidden, "permission_denied")
			}
		}
		for _, path := range []string{"/console/audit", "/console/connections", "/console/message?id=1", "/console/queue/confirm?name=shop.orders&verb=purge"} {
			s.expect("GET "+path, nil, http.StatusForbidden, "permission_denied")
		}
		for _, path := range []string{"/console/queue?name=shop.orders", "/console/key?name=shop.orders&key=k", "/console/quota?name=shop.api"} {
			got := s.expect("GET "+path, nil, http.StatusOK)
			if offered := got.targets(`(method="post"|/confirm|/queue/messages|/console/audit|/console/connections)`); len(offered) > 0 {
				t.Errorf("%s offers a viewer %q", path, offered)
			}
		}
	})
}
