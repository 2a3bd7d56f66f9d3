//go:build faults

package sim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/test/history"
)

// crew is how many clients the features share.
const crew = 3

func clientAddr(i int) netip.Addr { return address(2, i+1) }

// load runs the features.
type load struct {
	world   *world
	users   []*user
	clients []*client.Client
	// rounds makes new work, and readers takes it.
	rounds, readers *team
}

// team is goroutines that stop together.
type team struct {
	sync.WaitGroup
	ctx    context.Context
	cancel context.CancelFunc
}

func newTeam() *team {
	t := new(team)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t
}

func (t *team) stop() {
	t.cancel()
	t.Wait()
}

func newLoad(w *world) *load {
	l := &load{world: w, rounds: newTeam(), readers: newTeam()}
	for _, newFeature := range features {
		f := newFeature()
		dice := w.dice("feature", f.name)
		if f.oneSeedIn == 0 || len(w.Only) == 0 && dice.IntN(f.oneSeedIn) == 0 || slices.Contains(w.With, f.name) {
			l.users = append(l.users, &user{world: w, feature: f, dice: dice})
		}
	}
	return l
}

func (l *load) heavy() bool {
	return slices.ContainsFunc(l.users, func(u *user) bool { return u.oneSeedIn > 0 })
}

func (l *load) promises() history.Promises {
	all := history.Promises{}
	for _, u := range l.users {
		maps.Copy(all, u.promises)
	}
	return all
}

func (l *load) policy() []byte {
	queues, quotas := []string{`">": {max_attempts: 0, backoff: 10ms, max_backoff: 50ms}`}, []string{}
	var routes []string
	for _, u := range l.users {
		queues, routes, quotas = append(queues, u.queues...), append(routes, u.routes...), append(quotas, u.quotas...)
	}
	file := fmt.Sprintf("queues: {%s}\nroutes: {%s}\nquotas: {%s}", strings.Join(queues, ",\n  "), strings.Join(routes, ",\n  "), strings.Join(quotas, ",\n  "))
	return []byte(strings.NewReplacer(l.world.Misstated...).Replace(file))
}

// dial knows every machine, in an order of its own.
func (w *world) dial(ctx context.Context, dice *rand.Rand, dialer client.DialOption) (*client.Client, error) {
	var servers []string
	for _, i := range dice.Perm(mostNodes) {
		servers = append(servers, netip.AddrPortFrom(w.machines[i].addr, clientPort).String())
	}
	return client.Dial(ctx, strings.Join(servers, ","), dialer)
}

// start sets every feature up, before any fault, and sets it going.
func (l *load) start() bool {
	w := l.world
	for i := range crew {
		c, err := w.dial(context.Background(), w.dice("client", i), client.Dialer(w.dialer(clientAddr(i))))
		if err != nil {
			w.Notice(stuck, "dialling: %v", err)
			return false
		}
		l.clients = append(l.clients, c)
	}
	if _, err := l.clients[0].Do(context.Background(), http.MethodPut, "/v1/policy", l.policy()); err != nil {
		w.Notice(stuck, "applying the policy: %v", err)
		return false
	}
	for _, u := range l.users {
		u.client = pick(u.dice, l.clients)
	}
	if !l.each("setting up", func(u *user) step { return u.setUp }) {
		return false
	}
	for _, u := range l.users {
		l.rounds.Go(func() { u.repeat(l.rounds.ctx) })
	}
	return true
}

// each has all the features take a step, which must succeed in the end.
func (l *load) each(what string, of func(*user) step) bool {
	return !slices.ContainsFunc(l.users, func(u *user) bool {
		return of(u) != nil && !l.world.await(stuck, what+" "+u.name, func() error { return u.take(of(u)) })
	})
}

// probe publishes one message.
func (l *load) probe(ctx context.Context) error { return l.users[0].publish(ctx, "work", "probe") }

// finish sees every feature work once more, drains every queue, and audits before and after.
func (l *load) finish() bool {
	w := l.world
	l.rounds.stop()
	if !l.each("a last round of", func(u *user) step { return u.round }) || !w.audit() ||
		!l.each("winding up", func(u *user) step { return u.windUp }) || !w.await(stuck, "draining", l.drained) {
		return false
	}
	l.readers.stop()
	return w.audit()
}

func (l *load) drained() error {
	var queues []admin.QueueInfo
	if err := l.world.get("/v1/queues", &queues); err != nil {
		return err
	}
	for _, q := range queues {
		if q.Held()+q.Bytes > 0 {
			return fmt.Errorf("a queue does not drain: %+v", q)
		}
	}
	return nil
}

// user is a feature at work.
type user struct {
	*world
	feature
	dice *rand.Rand
	// client is always the same, so that its publishes keep their order.
	client *client.Client
}

// repeat runs rounds until ctx ends, and lets the last one finish.
func (u *user) repeat(ctx context.Context) {
	for u.round != nil && testkit.Sleep(ctx, upTo(u.dice, 2*u.every)) == nil {
		if u.take(u.round) == nil {
			u.note(func(r *report) { r.Rounds[u.name]++ })
			if u.oneSeedIn > 0 {
				u.round = nil
			}
		}
	}
}

// take notices a hang unless the clients give an answer, of any kind, by themselves.
func (u *user) take(s step) error {
	ctx, cancel := context.WithTimeout(context.Background(), 3*patience)
	defer cancel()
	err := s(ctx, u)
	if ctx.Err() != nil {
		u.Notice(history.Hung, "%s, until %v: %v", u.name, time.Now(), err)
	}
	if refusal, told := errors.AsType[*client.Error](err); told && refusal.RetryAfter < 0 {
		u.Notice(negativeWait, "%s: %v", u.name, err)
	}
	return err
}

func (u *user) oneIn(n int) bool { return u.dice.IntN(n) == 0 }

func (u *user) anyClient() *client.Client { return pick(u.dice, u.load.clients) }

func (u *user) publish(ctx context.Context, destination, key string, options ...client.PublishOption) error {
	return u.pipeline(ctx, 1, destination, func() string { return key }, options...)
}

// pipeline sends some messages, and then waits for their answers.
func (u *user) pipeline(ctx context.Context, count int, destination string, key func() string, options ...client.PublishOption) (err error) {
	tokens, confirms := make([]history.Token, count), make([]*client.Confirm, count)
	for i := range count {
		t := u.NewToken(destination, key())
		confirm, refusal := u.client.PublishAsync(ctx, destination, u.Body(t), append(options, client.Key(t.Stream))...)
		if tokens[i], confirms[i] = t, confirm; refusal != nil {
			u.Published(t, 0, refusal)
			err = refusal
		}
	}
	for i, confirm := range confirms {
		if confirm != nil {
			id, refusal := confirm.Wait(ctx)
			if u.Published(tokens[i], id, refusal); refusal != nil {
				err = refusal
			}
		}
	}
	return err
}

// burst pipelines a few messages under a few keys.
func (u *user) burst(ctx context.Context, destination string, options ...client.PublishOption) error {
	return u.pipeline(ctx, 1+u.dice.IntN(3), destination, func() string { return fmt.Sprint(u.dice.IntN(3)) }, options...)
}

func (u *user) do(ctx context.Context, method, path, body string) error {
	_, err := u.anyClient().Do(ctx, method, path, []byte(body))
	return err
}

// reader is a consumer that runs until the queues are drained.
type reader struct {
	from string
	// subscription names it in the history, if it reads a topic.
	subscription string
	options      []client.ConsumeOption
	// through is any client if nil.
	through *client.Client
	// handle settles a message, or fails it. If it is nil, the message is acked.
	handle func(*client.Message, *history.Delivery) error
}

func (u *user) read(readers ...reader) {
	for _, r := range readers {
		c, team := cmp.Or(r.through, u.anyClient()), u.load.readers
		team.Go(func() {
			// An error as it stops says that some last ack is not confirmed, which the history has.
			if err := u.consume(team.ctx, c, r); team.ctx.Err() == nil {
				u.Notice(stuck, "the consumer of %s ended at %v: %v", r.from, time.Now(), err)
			}
		})
	}
}

func (u *user) consume(ctx context.Context, c *client.Client, r reader) error {
	return c.Consume(ctx, r.from, func(_ context.Context, m *client.Message) error {
		d := u.Delivered(r.subscription, m)
		if r.handle != nil {
			return r.handle(m, d)
		}
		return u.ack(m, d)
	}, append(r.options, client.ManualAck())...)
}

func (u *user) ack(m *client.Message, d *history.Delivery) error {
	confirm := m.Ack()
	go u.take(func(ctx context.Context, u *user) error { //nolint:errcheck // the history has it
		_, err := confirm.Wait(ctx)
		u.Acked(d, err)
		return err
	})
	return nil
}

// failing returns a handler that gives one of the errors now and then.
func (u *user) failing(oneIn int, errs ...error) func(*client.Message, *history.Delivery) error {
	return func(m *client.Message, d *history.Delivery) error {
		if u.oneIn(oneIn) {
			return pick(u.dice, errs)
		}
		return u.ack(m, d)
	}
}

// reading is a step that starts plain consumers of some queues.
func reading(queues ...string) step {
	return func(_ context.Context, u *user) error {
		for _, queue := range queues {
			u.read(reader{from: queue})
		}
		return nil
	}
}

// dieHolding has a new client take so many messages, or all that come within a wait, and die.
func (u *user) dieHolding(ctx context.Context, queue string, count int, wait time.Duration) error {
	host := u.host(address(3, 1+u.dice.IntN(1<<15)))
	c, err := u.dial(ctx, u.dice, client.Dialer(host.DialContext))
	if err != nil {
		return err
	}
	ctx, enough := context.WithTimeout(ctx, wait)
	defer enough()
	held := make(chan struct{}, count)
	go u.consume(context.Background(), c, reader{from: queue, handle: func(*client.Message, *history.Delivery) error { //nolint:errcheck // it dies
		select {
		case held <- struct{}{}:
		default:
		}
		if len(held) == count {
			enough()
		}
		return nil
	}})
	<-ctx.Done()
	host.Crash()
	go c.Close()
	if len(held) < count {
		return fmt.Errorf("the consumer got %d of %d messages", len(held), count)
	}
	return nil
}
