package admin

import (
	"context"
	"log/slog"

	"github.com/sluicemq/sluice/cluster"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/auth"
	"github.com/sluicemq/sluice/internal/broker"
	"github.com/sluicemq/sluice/internal/observe"
	"github.com/sluicemq/sluice/internal/operation"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/internal/replica"
	"github.com/sluicemq/sluice/internal/search"
)

// Service is one node's side of those requests.
type Service struct {
	replica  *replica.Replica
	auth     *auth.Authenticator
	broker   *broker.Broker
	observer *observe.Observer
	searcher *search.Searcher
	runner   *operation.Runner
	logger   *slog.Logger
}

// New returns the service of a node that has these parts.
func New(r *replica.Replica, a *auth.Authenticator, b *broker.Broker, o *observe.Observer, logger *slog.Logger) *Service {
	searcher := search.New(r)
	return &Service{replica: r, auth: a, broker: b, observer: o, searcher: searcher, runner: operation.NewRunner(r, searcher, logger), logger: logger}
}

// Run carries out operations while the node leads, until ctx ends.
func (s *Service) Run(ctx context.Context) { s.runner.Run(ctx) }

// Broker says whether the node is ready, and how large a request it takes.
func (s *Service) Broker() *broker.Broker { return s.broker }

// Err is the failure that stopped the node, if any.
func (s *Service) Err() error { return s.replica.Host().Err() }

// Integrity is how far the node's disk can be trusted. It takes no lock that a hung disk could hold.
func (s *Service) Integrity() cluster.Integrity { return s.replica.Host().Integrity() }

// Caller makes single requests in one user's name. Its methods block, and their errors are
// *refusal.Error or the context's.
type Caller struct {
	*service
	identity auth.Identity
}

// service keeps a Service's own methods off its callers.
type service Service

// As returns a Caller for a login.
func (s *Service) As(ctx context.Context, login auth.Login) (*Caller, error) {
	id, err := s.auth.Authenticate(ctx, login)
	if err != nil {
		return nil, err
	}
	return &Caller{(*service)(s), id}, nil
}

// A caller's requests go by what they are about, as the command line's do.
type (
	Queues  struct{ *Caller }
	Quotas  struct{ *Caller }
	Plans   struct{ *Caller }
	Policy  struct{ *Caller }
	Users   struct{ *Caller }
	Cluster struct{ *Caller }
	Audit   struct{ *Caller }
)

// Queues lists, looks into, explains and manages queues.
func (c *Caller) Queues() Queues { return Queues{c} }

// Quotas describes quotas, and takes room in them.
func (c *Caller) Quotas() Quotas { return Quotas{c} }

// Plans says which keys are on which plan, and changes that.
func (c *Caller) Plans() Plans { return Plans{c} }

// Policy reads and changes the settings.
func (c *Caller) Policy() Policy { return Policy{c} }

// Users manages who may log in.
func (c *Caller) Users() Users { return Users{c} }

// Cluster is the members, their usage and their replicas.
func (c *Caller) Cluster() Cluster { return Cluster{c} }

// Audit is the record of who did what.
func (c *Caller) Audit() Audit { return Audit{c} }

// read runs look on the replica, once that has caught up if it can.
func (c *Caller) read(ctx context.Context, look func(fsm.View, *auth.Permissions) error) error {
	if host := c.replica.Host(); host.Sidelined() { // its replica is an empty stand-in
		return refusal.NotNow(host.Unfit().Error())
	}
	c.replica.CatchUp(ctx)
	return c.look(look)
}

// look runs on the replica as it is, with the caller's rights as they are there. It must be safe to repeat.
func (c *Caller) look(look func(fsm.View, *auth.Permissions) error) error {
	return c.replica.Read(func(state fsm.View) error {
		p, refused := c.auth.Permissions(state, &c.identity)
		if refused != nil {
			return refused
		}
		return look(state, &p)
	})
}

// require checks one right before a call that does not read the replica itself.
func (c *Caller) require(ctx context.Context, right access.Right, name string) error {
	return c.read(ctx, func(_ fsm.View, p *auth.Permissions) error { return p.NeedOver(right, name).OrNil() })
}

// requireView checks the right to see what concerns the whole cluster.
func (c *Caller) requireView(ctx context.Context) error {
	return c.read(ctx, func(_ fsm.View, p *auth.Permissions) error { return p.NeedAny(access.View).OrNil() })
}

// RequireAdmin returns nil only for a caller who runs the cluster.
func (c *Caller) RequireAdmin(ctx context.Context) error {
	return c.require(ctx, access.Admin, access.Everything)
}

// command logs a command and waits for its answer. One that belongs in the audit trail is recorded in the same entry.
func (c *Caller) command(ctx context.Context, command fsm.Command) (fsm.Answer, error) {
	if fsm.Auditable(command) {
		c.Policy().awaitLevel(ctx) // or the first acts of a new cluster would only be logged
	}
	return c.broker.Submit(ctx, c.identity, command)
}
