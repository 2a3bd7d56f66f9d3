//go:build browser

package console

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

func TestAKeyIsSearchedForAndManagedWithoutEnteringAnAddress(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).withTiers().open()
	click := func(selector string) chromedp.Action[chromedp.Void] { return chromedp.Click(chromedp.CSS(selector)) }
	expect := func(selector, text string) {
		t.Helper()
		b.awaitText(selector, text)
		if address := b.evaluate("location.href + document.referrer + document.title"); strings.Contains(address, "sk_") {
			t.Errorf("the key is in %s", address)
		}
	}
	search := func(key string) {
		b.follow(chromedp.SendKeys(chromedp.CSS("#key-search input"), key+kb.Enter))
	}
	b.look("tiers", "/console/quota"+calls)
	search("sk_plain")
	expect("#figures", "Remaining\n7")
	b.run(click("[popovertarget=set-plan]"), chromedp.SendKeys(chromedp.CSS("#set-plan select"), "pro"))
	b.shoot("set-plan")
	b.follow(click("#set-plan .primary"))
	expect(".notice", "The key is on the plan.")

	b.follow(click("#keys [value=sk_plain]"))
	expect("#figures", "Remaining\n997")
	b.shoot("balance")
	b.run(click("[popovertarget=reset]"), chromedp.KeyEvent(kb.Enter)) // Enter cancels
	b.follow(click(".actions form button"))
	expect("#figures", "Remaining\n997")
	b.run(click("[popovertarget=reset]"))
	b.follow(click("#reset .primary"))
	expect(".notice", "The key is reset.")

	search("sk_plain")
	expect("#figures", "Remaining\n1,000")
	b.run(click("[popovertarget=unset-plan]"))
	b.follow(click("#unset-plan .primary"))
	expect("#plans", "1000/month\t1")

	_, err := b.client.TryAcquire(b.Context(), "shop.calls", 4, client.QuotaKey(hostileText))
	testkit.Must(b, err)
	b.visit("/console/quota" + calls)
	b.follow(click(`#keys [value^="%3C%2Fpre"]`))
	expect("#figures", "Used\n4")
	b.run(chromedp.EmulateViewport(narrow, 600))
	b.shoot("balance-hostile")
	testkit.Equal(t, "the elements that the key made", b.evaluate(`document.querySelectorAll("main img, main script, [onerror]").length`), "0")
	testkit.Equal(t, "the overflow", b.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth"), "0")
}

func TestAQuotasPageFollowsWhatItHoldsBack(t *testing.T) {
	t.Parallel()
	b := newSiteOnSockets(t).withTiers().open()
	b.visit("/console/quota?name=shop.mail")
	b.publish("shop.mail", 9, "work")
	clustertest.New(t, b.cluster).On("shop.mail").Consume(clustertest.Ack)
	b.awaitText("#waiting", "shop.mail")
	b.awaitText("#figures", "held messages")
	b.look("held", "/console/quota?name=shop.mail")
}
