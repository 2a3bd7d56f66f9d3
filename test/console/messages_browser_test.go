//go:build browser

package console

import (
	"bufio"
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/sluicetest"
)

// press clicks what leads to another page.
func (b browser) press(selector string) {
	b.Helper()
	b.follow(chromedp.Click(chromedp.CSS(selector)))
}

// lookHere is look for the page that is open, in which users' text must have made nothing.
func (b browser) lookHere(name string) {
	b.Helper()
	b.look(name, b.evaluate("location.pathname + location.search"))
	if made := b.evaluate(`document.querySelectorAll("main img, main script, [onerror], a:not([href^='/'], [href^='?'], [href^='#'])").length`); made != "0" {
		b.Errorf("%s: the text made %s elements", name, made)
	}
}

func TestDeadLettersAreRetriedMovedAndDeletedWithTheMouse(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).open()
	b.kill("payments", "card declined", "card declined", "card declined", "502 Bad Gateway", "502 Bad Gateway", "no such account")
	b.visit("/console/queue/messages?name=payments.dead")
	b.lookHere("dead-letters")
	testkit.Equal(t, "Retry is off with nothing selected", b.evaluate(`document.querySelector("#selected button").disabled`), "true")

	b.press(".message a[href*='verb=redrive']")
	b.press("#question button")
	b.awaitText(".notice", "Sent 1 dead letter back.")

	b.run(chromedp.Click(chromedp.CSS(".message:nth-child(1) input")), chromedp.Click(chromedp.CSS(".message:nth-child(2) input")))
	b.awaitText("output", "2 selected")
	b.press("button[value=move]")
	b.lookHere("confirm-move")
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=to]"), "payments.later"+kb.Enter))
	b.awaitText(".notice", "Moved 2 messages.")

	b.press("#dead a.reason")
	b.run(chromedp.Click(chromedp.CSS("[data-all]")))
	b.press("button[value=purge]")
	b.awaitText("h1", "Delete 2 messages?")
	b.press("#question button")
	b.awaitText(".notice", "Purged 2 messages.")

	b.visit("/console/queue/messages?name=payments.dead")
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=where]"), "total /"+kb.Enter))
	b.awaitText("#filter [role=alert]", "the selector")
	testkit.Equal(t, "the selector", b.evaluate(`document.querySelector("[name=where]").value`), "total /")
	b.lookHere("filter-error")
	b.visit("/console/queue/messages?name=payments.dead")
	b.press("#all .danger")
	b.awaitText("#question", "This reaches every message")
	b.lookHere("confirm-all")
}

func TestHostileTextStaysTextFromAMessageToTheAuditTrail(t *testing.T) {
	t.Parallel()
	const key, shown = "javascript:alert(1)\n&key=b#" + hostileText, "<script>alert(1)</script>"
	b := newSiteOnSockets(t).open()
	b.cluster.Apply(fmt.Sprintf(`{queues: {%[1]q: {dead_letter: graves, key_limit: 1MiB}},
schedules: {%[1]q: {cron: "0 2 * * *", time_zone: Europe/Berlin, queue: %[1]q, body: run}, tick: {every: 1s, queue: ticks, body: tick}}}`, hostileName))
	b.kill(hostileName, hostileText)
	id := b.publishOne(hostileName, hostileText, client.Key(key), client.Header(hostileText, hostileText))
	b.hold(hostileName)
	b.publish(hostileName, 2, hostileText, client.Key(key), client.Delay(time.Hour))
	b.publish(hostileName, 1, "another key's", client.Key(strings.ReplaceAll(key, "\n", "\r\n")))

	b.visit("/console/queue/messages?name=graves")
	b.lookHere("hostile-dead")
	b.press("#dead a.reason")
	b.awaitText("#messages", "1 on this page")
	b.press(".message a")
	b.awaitText(".copy .reason", shown)
	b.lookHere("hostile-dead-message")

	b.follow(chromedp.SendKeys(chromedp.CSS("#find input"), fmt.Sprint(id)+kb.Enter))
	b.awaitText(".copy", "a consumer holds it")
	b.lookHere("hostile-held-message")
	b.press(".copy a[href^='/console/key']")
	b.press("#pause button")
	b.awaitText("#barriers", "its key is paused")
	b.lookHere("hostile-key")
	b.press(".title a[href*='/queue/messages']")
	b.awaitText("#messages", "3 on this page")
	b.lookHere("hostile-key-messages")
	b.press("#all .danger")
	b.lookHere("hostile-confirm")
	b.press("#question button")
	b.awaitText(".notice", "Purged 2 messages. Left alone: 1 message that consumers hold.")

	b.visit("/console/queue?name=" + url.QueryEscape(hostileName))
	b.awaitText("#paused-keys", shown)
	b.lookHere("hostile-paused-keys")
	for _, page := range []string{"schedules", "audit", "connections"} {
		b.visit("/console/" + page)
		b.awaitText("#"+page, hostileName)
		b.lookHere("hostile-" + page)
	}
	b.visit("/console/connections?queue=" + url.QueryEscape(hostileName))
	b.run(chromedp.Click(chromedp.CSS("td button")))
	b.shoot("hostile-close")
	b.press("[popover] .primary")
	b.awaitText(".notice", "The connection is closed.")
}

func TestAJMSMessageIsFoundByItsOwnID(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).open()
	conn, err := net.Dial("tcp", b.cluster.Nodes()[0].AddrOf("stomp"))
	testkit.Must(t, err)
	defer conn.Close()
	testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
	answers := bufio.NewReader(conn)
	for _, frame := range []string{"CONNECT\naccept-version:1.2\nhost:/\n\n", "SEND\ndestination:/queue/jobs\nreceipt:1\nnote:" + hostileText + "\n\nwork"} {
		_, err = fmt.Fprint(conn, frame+"\x00")
		testkit.Must(t, err)
		_, err = answers.ReadString(0)
		testkit.Must(t, err)
	}
	b.visit("/console/queue/messages?name=jobs")
	b.press(".message a")
	b.awaitText(".content", "JMSMessageID")
	b.follow(chromedp.SendKeys(chromedp.CSS("#find input"), b.evaluate(`document.querySelector(".content dd").textContent`)+kb.Enter))
	b.awaitText(".content", "Properties")
	b.lookHere("jms-message")
}

func TestAnOperationsPageFitsAnyScreen(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t, sluicetest.Policy(`queues: {small: {store_limit: 4KiB}}`)).open()
	b.publish("jobs", 10, strings.Repeat("x", 1000), client.Key(hostileText))
	b.visit("/console/queue/confirm?name=jobs&verb=move&key=" + url.QueryEscape(hostileText))
	b.follow(chromedp.SendKeys(chromedp.CSS("[name=to]"), "small"+kb.Enter))
	b.awaitText("#operation", "The move has stopped")
	b.lookHere("operation")
}
