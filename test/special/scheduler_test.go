package special

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/destination"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
)

const removeAll = "AMQ_SCHEDULER_ACTION:REMOVEALL"

func (f fixture) jobs() clustertest.Fixture { return f.On(string(destination.Jobs)) }

func (c stomp) remove(id string) {
	c.t.Helper()
	c.send(management, "", "AMQ_SCHEDULER_ACTION:REMOVE", "scheduledJobId:"+id)
}

func TestACancelledPaymentNeverFires(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		c, start := f.connect(), time.Now()
		between := func(from, to time.Duration) []string {
			return []string{fmt.Sprint("ACTION_START_TIME:", start.Add(from).UnixMilli()), fmt.Sprint("ACTION_END_TIME:", start.Add(to).UnixMilli())}
		}
		for i, to := range []string{"/queue/pay", "/topic/pay", "/queue/other", "/queue/pay,/topic/pay", "/queue/pay", "/topic/pay"} {
			c.send(to, strconv.Itoa(i), delay(time.Duration(10+i)*time.Second), "JMSXGroupID:g")
		}
		f.On("pay").Publish("native", client.Delay(10*time.Second))
		jobs := c.browse()
		testkit.Equal(f, "the jobs", bodiesOf(jobs), "0 1 2 3 4 5")
		for i, job := range jobs[:2] {
			testkit.Equal(f, "its delay", job.Headers["AMQ_SCHEDULED_DELAY"], fmt.Sprint(10000+1000*i))
			testkit.Equal(f, "its destination", job.Headers["original-destination"], []string{"/queue/pay", "/topic/pay"}[i])
			c.remove(job.Headers["scheduledJobId"])
		}
		c.remove(jobs[1].Headers["scheduledJobId"])
		testkit.Equal(f, "the jobs of a span", bodiesOf(c.browse(between(11*time.Second, 13500*time.Millisecond)...)), "2 3")
		c.send(management, "", append(between(11*time.Second, 13500*time.Millisecond), removeAll)...)

		c.subscribe("/queue/>").subscribe("/topic/pay")
		testkit.Equal(f, "the first", c.next("scheduledJobId:").Body, "native")
		c.next("scheduledJobId:"+jobs[4].Headers["scheduledJobId"], "AMQ_SCHEDULED_DELAY:", "JMSXGroupID:g")
		c.next("scheduledJobId:"+jobs[5].Headers["scheduledJobId"], "AMQ_SCHEDULED_DELAY:", "JMSXGroupID:g", "destination:/topic/pay")
		c.expect("")
		testkit.Equal(f, "the store", f.Usage().Store.Used, 0)
	})
}

func TestADelayedTopicMessageReachesWhoeverSubscribesWhenItIsDue(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		early := f.connect().subscribe("/topic/news")
		expires := time.Now().Add(time.Second).UnixMilli()
		early.send("/topic/news", "later", delay(3*time.Second), fmt.Sprint("expires:", expires))
		early.do("DISCONNECT", "")
		m := f.connect().subscribe("/topic/news").next()
		if got, _ := strconv.ParseInt(m.Headers["expires"], 10, 64); m.Body != "later" || got < expires+3000 || got > expires+3500 {
			f.Fatalf("got %v, want it to expire 3 s after %d", m, expires)
		}
	})
}

func TestAJobRepeatsWithNewIDsAndOneJobID(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		c, start, ids := f.connect().subscribe("/queue/q"), time.Now(), map[string]bool{}
		c.do("BEGIN", "", "transaction:t")
		c.send("/queue/q", "undone", period(time.Second), repeat(2), "transaction:t")
		c.do("ABORT", "", "transaction:t")
		c.send("/queue/q", "tick", delay(2*time.Second), period(time.Second), repeat(2))
		job := c.browse()[0].Headers["scheduledJobId"]
		for i := range 3 {
			ids[c.next("scheduledJobId:"+job, "AMQ_SCHEDULED_REPEAT:", "redelivered:").Headers["message-id"]] = true
			testkit.Equal(f, "its time", time.Since(start).Truncate(time.Second), time.Duration(2+i)*time.Second)
		}
		testkit.Equal(f, "the ids", len(ids), 3)
		f.jobs().AwaitHolding(clustertest.Holding{})

		c.send("/queue/q", "resent", delay(time.Hour), "scheduledJobId:"+job)
		c.expect("resent")
	})
}

func TestACronJobWithRepeatsStartsASeriesEachTime(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		c := f.connect().subscribe("/queue/q")
		c.send("/queue/q", "plain", "AMQ_SCHEDULED_CRON:* * * * *")
		c.send("/queue/q", "series", "AMQ_SCHEDULED_CRON:* * * * *", period(200*time.Millisecond), repeat(1))
		time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute + time.Second)))
		c.expect("plain series series")
		testkit.Equal(f, "the jobs that are left", bodiesOf(c.browse()), "plain series")
	})
}

func TestJobsThatRepeatFastAreListedOnceAndRemoved(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		const jobs = 300
		c := f.connect()
		for range jobs {
			c.send("/topic/nobody", "x", period(0), repeat(-1))
		}
		testkit.Equal(f, "the jobs listed", len(c.browse()), jobs)
		c.send(management, "", removeAll)
		if left := f.jobs().Info(); left.Ready+left.Delayed != 0 {
			f.Fatalf("these are left: %+v", left)
		}
	})
}

func TestEachOccurrenceIsStoredOnceAcrossAFailover(t *testing.T) {
	onNodes(t, 3, func(f fixture) {
		const jobs, repeats = 20, 9
		c := f.connect()
		for range jobs {
			c.send("/queue/q", "x", period(100*time.Millisecond), repeat(repeats))
		}
		time.Sleep(400 * time.Millisecond)
		f.Cluster.Leader().Kill()
		f.jobs().AwaitInfo(func(q admin.QueueInfo) bool { return q.Ready+q.Delayed == 0 })
		f.AwaitHolding(clustertest.Holding{Ready: jobs * (1 + repeats)})
	})
}

func TestAJobMeetsRoutesAndLimitsWhenItFiresAndHoldsUpNoOtherDestination(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		f.Set(`{queues: {">": {store_limit: 2KiB}, "$temp.>": {store_limit: 1MiB}}, routes: {r: {from: "queue://in", to: ["queue://full"], where: "n > 0"}}}`)
		c, padding := f.connect(), strings.Repeat(" ", 1000)
		for i := range 5 {
			c.send("/queue/in", strconv.Itoa(i)+padding, delay(time.Second), "n:1")
		}
		c.send("/topic/free", "free", delay(2*time.Second))
		testkit.Equal(f, "the other destination's", c.subscribe("/topic/free").next().Body, "free")
		f.jobs().AwaitHolding(clustertest.Holding{Ready: 4})

		waiting := c.browse()
		c.remove(waiting[1].Headers["scheduledJobId"])
		c.subscribe("/queue/full")
		for _, want := range []string{"0", "1", "3", "4"} {
			testkit.Equal(f, "the next", strings.TrimSpace(c.next().Body), want)
		}
	})
}

func TestAStoreThatIsFullOfJobsStillFiresThem(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		f.Set(`{usage: {store: 32KiB}, queues: {"$scheduled": {when_full: fail}}}`)
		c, stored := f.connect(), int64(0)
		for c.Do("SEND", strings.Repeat("x", 3000), "destination:/queue/q,/temp-queue/gone", "persistent:true", delay(5*time.Second)) == nil {
			stored++
		}
		c.do("DISCONNECT", "")
		if stored < 5 || stored > 10 {
			f.Fatalf("%d jobs of 3 KB fit in 32 KiB", stored)
		}
		f.AwaitHolding(clustertest.Holding{Ready: stored})
	})
}

func TestAnOperatorPausesAndPurgesJobs(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		c := f.connect().subscribe("/topic/t")
		c.send("/topic/t", "paused", delay(time.Second))
		f.jobs().Manage(http.MethodPost, "/pause")
		f.jobs().AwaitHolding(clustertest.Holding{Ready: 1})
		c.expect("")
		f.jobs().Manage(http.MethodPost, "/resume")
		c.next()
		c.send("/topic/t", "purged", delay(time.Second))
		f.jobs().Purge()
		time.Sleep(time.Second)
		c.expect("")
	})
}

func TestNobodySchedulesBrowsesOrCancelsBeyondTheirRights(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		f.addUser("root", `{"admin": [">"]}`)
		f.Fixture = f.Dial(f.Cluster.Addr(), client.Credentials("root", password))
		f.addUser("shop", `{"publish": ["pay", "mail", "$temp.>"], "consume": ["pay", "$temp.>"], "admin": ["mail"]}`)
		root, shop := f.connectAs("root"), f.connectAs("shop")
		shop.refused("permission_denied", "SEND", "/topic/secret", delay(time.Hour))
		root.send("/topic/secret", "secret", delay(time.Hour))
		root.send("/queue/secret", "secret", delay(time.Hour))
		shop.send("/topic/pay", "pay", delay(2*time.Hour))
		shop.send("/topic/mail", "mail", delay(3*time.Hour))
		testkit.Equal(f, "the shop's jobs", bodiesOf(shop.browse()), "pay mail")

		for _, job := range root.browse()[:3] {
			shop.refused("permission_denied", "SEND", management, "AMQ_SCHEDULER_ACTION:REMOVE", "scheduledJobId:"+job.Headers["scheduledJobId"])
		}
		shop.refused("1 of the scheduled messages", "SEND", management, removeAll)
		testkit.Equal(f, "the jobs that are left", bodiesOf(root.browse()), "secret secret pay")
	})
}

func TestWhatIsNotServedIsRefusedWithTheReason(t *testing.T) {
	onNodes(t, 1, func(f fixture) {
		c := f.connect()
		c.refused("BROWSE, REMOVE or REMOVEALL", "SEND", management)
		c.refused("JMSReplyTo", "SEND", management, "AMQ_SCHEDULER_ACTION:BROWSE")
		c.refused("scheduledJobId", "SEND", management, "AMQ_SCHEDULER_ACTION:REMOVE")
		c.refused("give both", "SEND", management, removeAll, "ACTION_START_TIME:1")
		c.refused("at most 1000", "SEND", "/queue/q", period(time.Second), repeat(1001))
		c.refused("whole number", "SEND", "/queue/q", "AMQ_SCHEDULED_PERIOD:soon")
		c.refused("AMQ_SCHEDULED_CRON", "SEND", "/queue/q", "AMQ_SCHEDULED_CRON:daily")
		c.refused("JMSReplyTo", "SEND", "/queue/ActiveMQ.Statistics.Broker")
		c.refused("has no statistics", "SEND", "/queue/ActiveMQ.Statistics.Disk", "reply-to:/queue/r")
		c.refused("Reset", "SEND", "/queue/ActiveMQ.Statistics.Broker", "reply-to:/queue/r", "ActiveMQ.Statistics.Broker.Reset:true")
		c.refused("only the broker sends", "SEND", "/topic/ActiveMQ.Advisory.Connection")
		c.refused("no advisory topic", "SUBSCRIBE", "/topic/ActiveMQ.Advisory.SlowConsumer.Queue.q")
		for _, command := range []string{"SEND", "SUBSCRIBE"} {
			c.refused("command agent", command, "/topic/ActiveMQ.Agent")
			c.refused("scheduler's own", command, "/queue/$scheduled")
			c.refused("beside others", command, "/topic/a,/topic/ActiveMQ.Advisory.Queue")
		}
		c.refused("only takes requests", "SUBSCRIBE", management)
		_, err := f.Client.Publish(f.Ctx, string(destination.Jobs), nil)
		testkit.ErrorIs(f, err, client.ErrBadRequest)
	})
}
