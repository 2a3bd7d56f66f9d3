//go:build browser

package console

import (
	"context"
	"flag"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

var screenshots = flag.String("screenshots", "", "save screenshots in this `directory`")

const wide, narrow = 1280, 375

type browser struct {
	*site
	ctx context.Context
}

// open fails the test for any error in the browser's log, such as a breach of the content policy.
func (s *site) open() browser {
	ctx, cancel := context.WithTimeout(context.Background(), 5*testkit.Patience)
	s.Cleanup(cancel)
	// The sandbox cannot start as root, and the browser can reach nothing but loopback.
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath("chromium"), chromedp.NoSandbox, chromedp.WSURLReadTimeout(testkit.Patience),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.*"))...)
	s.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	b := browser{s, ctx}
	b.run(chromedp.EmulateViewport(wide, 800))

	messages, done := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			if err != nil {
				return
			}
			if m.IsException() || m.Type == "error" && m.Source != "network" {
				s.Errorf("the browser logged: %v", m)
			}
		}
	}()
	s.Cleanup(func() { cancel(); <-done })
	return b
}

func (b browser) run(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	testkit.Must(b, chromedp.Do(b.ctx, steps...))
}

func (b browser) visit(path string) {
	b.Helper()
	b.run(chromedp.Navigate(b.url + path))
}

// follow takes steps that lead to another page.
func (b browser) follow(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	_, err := chromedp.RunResponse(b.ctx, steps...)
	testkit.Must(b, err)
}

func (b browser) evaluate(expression string) string {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	testkit.Must(b, err)
	return value
}

func (b browser) awaitText(selector, text string) {
	b.Helper()
	shown := fmt.Sprintf("document.querySelector(%q)?.innerText", selector)
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool](fmt.Sprintf("%s.includes(%q)", shown, text), chromedp.WithPollingTimeout(testkit.Patience))); err != nil {
		b.Fatalf("%s shows %q, want %q: %v", selector, b.evaluate(shown), text, err)
	}
}

func (b browser) prefer(scheme string) {
	b.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	testkit.Must(b, err)
}

func (b browser) shoot(name string) {
	b.Helper()
	if *screenshots != "" {
		image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		testkit.Must(b, err)
		testkit.Must(b, os.WriteFile(filepath.Join(*screenshots, name+".png"), image, 0o644))
	}
}

// look sees a page wide and light, then narrow and dark. It must fit the screen both times.
func (b browser) look(name, path string) {
	b.Helper()
	b.visit(path)
	var grounds []string
	for _, view := range []struct {
		width  int64
		scheme string
	}{{narrow, "dark"}, {wide, "light"}} {
		b.prefer(view.scheme)
		b.run(chromedp.EmulateViewport(view.width, 600))
		b.shoot(name + "-" + view.scheme)
		if over := b.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth"); over != "0" {
			b.Errorf("%s is %s pixels wider than a screen of %d", path, over, view.width)
		}
		grounds = append(grounds, b.evaluate("getComputedStyle(document.body).backgroundColor"))
	}
	if grounds[0] == grounds[1] {
		b.Errorf("%s has the ground %s both in light and in dark", path, grounds[0])
	}
}

func TestEmptyPagesFitAnyScreen(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t, sluicetest.Policy(`queues: {jobs: {ordered: true}}`)).open()
	for name, path := range map[string]string{
		"overview": "/", "queues": "/console/queues", "quotas": "/console/quotas", "missing": "/console/quota?name=api",
		"queue": "/console/queue?name=jobs", "messages": "/console/queue/messages?name=jobs",
	} {
		b.look("empty-"+name, path)
	}
}

func TestHostileTextMakesNoElementsAndBreaksNoLayout(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).open()
	for i, path := range b.fillWithHostileText() {
		b.look(fmt.Sprint("hostile-", i), path)
		if made := b.evaluate(`document.querySelectorAll("main img, main script, [onerror]").length`); made != "0" {
			t.Errorf("%s: the text made %s elements", path, made)
		}
	}
	b.visit("/console/queues")
	b.follow(chromedp.Click(chromedp.CSS("tbody a")))
	b.follow(chromedp.Click(chromedp.CSS("#pause button")))
	b.awaitText("h1", hostileName+" paused")
}

func TestAPageKeepsItselfUpToDateAndKeepsTheFocus(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).open()
	b.publish("jobs", 1, "work")
	b.visit("/console/queues")
	b.run(chromedp.Focus(chromedp.CSS("tbody a")))
	b.publish("jobs", 41, "work")
	b.awaitText("tbody td", "42")
	if focused := b.evaluate("document.activeElement.textContent"); focused != "jobs" {
		t.Errorf("the focus moved to %.40q", focused)
	}
	b.cluster.Nodes()[0].Kill()
	b.awaitText("#live", "Out of date")
}

// tabTo presses Tab until a control with that text has the focus.
func (b browser) tabTo(text string) {
	b.Helper()
	for range 40 {
		b.run(chromedp.KeyEvent(kb.Tab))
		if strings.TrimSpace(b.evaluate("document.activeElement.textContent")) == text {
			return
		}
	}
	b.Fatalf("Tab never reaches %q", text)
}

func TestTheKeyboardAloneFindsAndManagesAQueue(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).open()
	b.publish("emails", 1, "work")
	b.publish("jobs", 2, "work")
	enter := chromedp.KeyEvent(kb.Enter)
	b.visit("/")
	b.tabTo("Queues")
	b.follow(enter)
	// KeyEvent would type the slash even after the page has taken it as a shortcut.
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	testkit.Must(b, err)
	b.follow(chromedp.KeyEvent("job"), enter)
	b.awaitText(".pager", "1–1 of 1")
	b.tabTo("jobs")
	b.follow(enter)

	b.tabTo("Send a test")
	b.run(enter, chromedp.KeyEvent("typed "))
	b.shoot("send")
	b.tabTo("Send")
	b.follow(enter)
	b.awaitText(".notice", "is stored")
	b.tabTo("Messages")
	b.follow(enter)
	b.awaitText("#messages", "typed")

	b.tabTo("Purge")
	b.follow(enter)
	b.awaitText("h1", "Delete 3 messages?")
	b.run(enter) // a second Enter confirms nothing
	b.tabTo("Delete")
	b.follow(enter)
	b.awaitText(".notice", "Purged 3 messages")
}

func TestARuleIsEditedInItsForm(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t, sluicetest.Policy(`quotas: {api: {rate: 5/s, burst: 9}}`)).open()
	b.visit("/console/quota?name=api")
	burst := chromedp.CSS("input[name=burst]")
	b.follow(chromedp.SetValue(burst, "many"), chromedp.SendKeys(burst, kb.Enter))
	b.awaitText("[role=alert]", "burst")
	b.follow(chromedp.SetValue(burst, "20"), chromedp.SendKeys(burst, kb.Enter))
	b.awaitText(".notice", "Changed 1 setting.")
	b.awaitText("#figures", "5/s, burst 20")
}

func TestALoginLastsThroughUpdatesAndARefusalIsPlain(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).lock().open()
	address, err := url.Parse(b.cluster.URL() + "/console/queue?name=shop.orders")
	testkit.Must(b, err)
	address.User = url.UserPassword("ann", password)
	b.run(chromedp.Navigate(address.String()))
	b.awaitText(".user", "ann")
	b.client = b.cluster.Dial(client.Credentials("root", password))
	b.publish("shop.orders", 41, "work")
	b.awaitText("#findings", "42 messages ready")
	b.visit("/console/queue/messages?name=shop.orders")
	b.awaitText("main", "Permission denied")
	b.shoot("denied")
}

func TestANodesDamageShowsAsTextAndGoesWhenItIsMended(t *testing.T) {
	t.Parallel()
	said := hostileText + strings.Repeat("/long", 100)
	s := newStagedSite(t,
		member("n1", true, cluster.Integrity{Condition: cluster.Sound, Scrubs: 3, ScrubAge: 7500}),
		member("n2", false, cluster.Integrity{Condition: cluster.Damaged, Detail: said, Repairs: 1, LastRepair: repairedFor(said)}),
		member("n3", false, cluster.Integrity{Condition: cluster.Rebuilding, Detail: "half copied"}))
	b := s.open()
	b.look("damage", "/")
	if made := b.evaluate(`document.querySelectorAll("main img, main script, [onerror]").length`); made != "0" {
		t.Errorf("the text made %s elements", made)
	}
	shown := strings.TrimSuffix(hostileText, "\u202e\x1b") + `\u202e\x1b`
	b.awaitText("#attention", "n2 is damaged")
	b.awaitText("#attention", shown)
	b.awaitText("#nodes", "n2: "+shown)
	b.awaitText("#nodes", "UTC: "+shown)

	s.stage(member("n2", true, cluster.Integrity{Condition: cluster.Sound, Repairs: 2, LastRepair: repairedFor("a bad checksum")}))
	b.awaitText("#nodes", "UTC: a bad checksum")
	b.awaitText("#attention", "ready for its first message")
}
