package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/proc"
)

const shopBroker = `<blueprint><broker>
  <destinationPolicy><policyMap><policyEntries>
    <policyEntry queue=">" memoryLimit="1mb">
      <deadLetterStrategy><individualDeadLetterStrategy queuePrefix="DLQ."/></deadLetterStrategy>
    </policyEntry>
    <policyEntry queue="urgent" prioritizedMessages="true">
      <deadLetterStrategy><sharedDeadLetterStrategy processExpired="false"/></deadLetterStrategy>
    </policyEntry>
    <policyEntry topic="rates" memoryLimit="1mb"/>
  </policyEntries></policyMap></destinationPolicy>
  <destinationInterceptors><virtualDestinationInterceptor><virtualDestinations>
    <compositeQueue name="${payments}"><forwardTo>
      <filteredDestination selector="amount &gt; 0" queue="pay.ledger"/>
      <filteredDestination selector="amount &gt; 100" topic="audit"/>
    </forwardTo></compositeQueue>
    <compositeTopic name="audit"><forwardTo><queue physicalName="audit log"/></forwardTo></compositeTopic>
    <virtualTopic name="Orders.>" prefix="Sub.*."/>
  </virtualDestinations></virtualDestinationInterceptor></destinationInterceptors>
  <destinations><queue physicalName="Sub.early.Orders.eu"/></destinations>
  <systemUsage><systemUsage><storeUsage><storeUsage limit="${limit:2 gb}"/></storeUsage></systemUsage></systemUsage>
</broker></blueprint>`

func TestAnImportedPolicyTreatsMessagesAsActiveMQDid(t *testing.T) {
	n := oneNode(t)
	yaml := n.Sluice("import", writeFile(t, "activemq.xml", shopBroker), "--properties", writeFile(t, "shop.properties", "payments = pay.in"))
	withInput(n.Command("apply", "-"), yaml).Output(t)
	contains(t, n.Sluice("export"), "store: 2GiB")
	c, err := client.Dial(t.Context(), n.Addr())
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	publish := func(t *testing.T, to, body string, options ...client.PublishOption) {
		_, err := c.Publish(t.Context(), to, []byte(body), options...)
		testkit.Must(t, err)
	}
	drain := func(t *testing.T, queue, want string) {
		count := strings.Count(want, "\n")
		awaitCounts(t, n, strings.ReplaceAll(queue, "%", "%25"), func(got queueCounts) bool { return got.Ready == count })
		equal(t, n.Sluice("consume", queue, "--count", fmt.Sprint(count)), want)
	}

	t.Run("composites forward by their filters", func(t *testing.T) {
		for _, amount := range []string{"-1", "5", "500"} {
			publish(t, "pay.in", amount, client.Header("amount", amount))
		}
		drain(t, "pay.ledger", "5\n500\n")
		drain(t, "audit%20log", "500\n")
	})
	t.Run("a virtual topic feeds each queue once", func(t *testing.T) {
		publish(t, "Sub.late.Orders.eu", "own")
		publish(t, "Orders.eu", "1", client.Topic())
		publish(t, "Orders.eu", "2", client.Topic())
		drain(t, "Sub.early.Orders.eu", "1\n2\n")
		drain(t, "Sub.late.Orders.eu", "own\n1\n2\n")
	})
	t.Run("priority counts only where it was switched on", func(t *testing.T) {
		for queue, want := range map[string]string{"jobs": "4\n5\n6\n", "urgent": "6\n5\n4\n"} {
			for priority := 4; priority <= 6; priority++ {
				publish(t, queue, fmt.Sprint(priority), client.Key("group"), client.Priority(priority))
			}
			drain(t, queue, want)
		}
	})
	t.Run("each queue has its dead letters", func(t *testing.T) {
		publish(t, "mail", "late", client.TTL(time.Millisecond))
		drain(t, "DLQ.mail", "late\n")
		contains(t, n.Sluice("queue", "show", "urgent", "--json"), `"on_expiry": "drop"`)
	})
	for _, topic := range []string{"prices", "rates"} {
		t.Run("a busy subscriber of "+topic+" misses nothing", func(t *testing.T) { busySubscriberGetsAll(t, c, topic) })
	}
}

func busySubscriberGetsAll(t *testing.T, c *client.Client, topic string) {
	const count = 3000
	var received atomic.Int64
	ready, sent, done := make(chan struct{}, 1), make(chan struct{}), make(chan error, 1)
	go func() {
		done <- c.Consume(t.Context(), topic, func(ctx context.Context, _ *client.Message) error {
			select {
			case <-sent:
				received.Add(1)
			case <-ctx.Done():
			}
			return nil
		}, client.Topic(), client.MaxMessages(count), client.OnReady(func() { testkit.Offer(ready, struct{}{}) }))
	}()
	testkit.Receive(t, ready)
	for range count {
		_, err := c.PublishAsync(t.Context(), topic, make([]byte, 1024), client.Topic())
		testkit.Must(t, err)
	}
	testkit.Must(t, c.Flush(t.Context()))
	close(sent)
	testkit.AwaitEqual(t, "messages received", count, received.Load)
	testkit.Must(t, testkit.Receive(t, done))
}

func TestImportSaysFirstWhatWouldBeLost(t *testing.T) {
	t.Parallel()
	const file = `<broker useJmx="true">
		<transportConnector uri="mqtt://0.0.0.0:1883"/></broker>`
	importing := func(flags ...string) proc.Command {
		return withInput(proc.Command{Args: append([]string{"import", "-"}, flags...)}, file)
	}
	result := importing().Run(t)
	equal(t, result.Status, 1)
	contains(t, result.Stderr, "line 2: <transportConnector>: clients of mqtt://", "--accept-losses")
	losses, rest, _ := strings.Cut(result.Stdout, "queues:")
	contains(t, losses, "mqtt://")
	contains(t, rest, "priorities: false", "useJmx")

	equal(t, importing("--accept-losses").Output(t), result.Stdout)
	exits(t, importing("--add-users"), 1, "no user was added")
	omitted := decode[struct{ Omitted []json.RawMessage }](t, importing("--json").Run(t).Stdout).Omitted
	contains(t, string(omitted[1]), `"loses": true`)
}

func TestImportAddsUsersWithTheirRightsAndReplacesNone(t *testing.T) {
	n := oneNode(t)
	const logins = `<simpleAuthenticationPlugin><users>
		<authenticationUser username="app" password="example-app" groups="apps"/>
		<authenticationUser username="root" password="${root}" groups="admins"/>
	</users></simpleAuthenticationPlugin>`
	const rights = `<authorizationPlugin><map><authorizationMap><authorizationEntries>
		<authorizationEntry queue=">" topic=">" read="admins" write="admins" admin="admins"/>
		<authorizationEntry queue="orders.>" write="apps" admin="apps"/>
	</authorizationEntries></authorizationMap></map></authorizationPlugin>`
	importing := func(file, password string) proc.Command {
		return withInput(n.Command("import", writeFile(t, "activemq.xml", file), "--add-users", "--properties", "-"), "root="+password)
	}
	as := func(user string, c proc.Command) proc.Command {
		c.Env = append(c.Env, "SLUICE_USER="+user, "SLUICE_PASSWORD=example-"+user)
		return c
	}
	exits(t, importing(logins, "example-root"), 1, "sluice user add NAME --admin '>'")

	result := importing(logins+rights, "example-root").Run(t)
	contains(t, result.Stderr, "added user root", "added user app")
	if all := result.Stdout + result.Stderr + n.Stderr(); result.Status != 0 || strings.Contains(all, "example-") {
		t.Errorf("exit status %d; want 0, and no password in:\n%s", result.Status, all)
	}
	exits(t, as("app", n.Command("publish", "orders.eu", "one")), 0)
	exits(t, as("app", n.Command("publish", "payroll", "one")), 1, "lacks the publish right")
	exits(t, as("app", n.Command("queue", "purge", "orders.eu", "--force")), 1, "lacks the admin right")

	exits(t, as("root", importing(logins+rights, "another")), 0, "user root exists")
	contains(t, as("root", n.Command("user", "list")).Output(t), "orders.>")
}
