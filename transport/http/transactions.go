package http

import (
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/internal/admin"
)

func listTransactions(c *call) error {
	limit := c.query.integer("limit", admin.MaxTransactions, 1, admin.MaxTransactions)
	if c.query.err != nil {
		return c.query.err
	}
	page, err := c.caller.Transactions().List(c.ctx, c.query.Get("after"), int(limit))
	if page.Next != "" {
		c.linkNext("after", page.Next)
	}
	return c.answer(page, err)
}

func decideTransaction(decision fsm.Decision) func(*call) error {
	return func(c *call) error {
		return c.answer(c.caller.Transactions().Decide(c.ctx, c.request.PathValue("xid"), decision))
	}
}

func (s scrape) transactions(counts admin.TransactionCounts) {
	inDoubt := s.gauge("xa_transactions", "XA transactions that are prepared, or were decided by hand and are not yet forgotten.", "state")
	for state, n := range counts.ByState {
		inDoubt(float64(n), state)
	}
	s.gauge("xa_oldest_prepared_seconds", "How long the oldest prepared XA transaction has awaited its decision; 0 if there is none.")(float64(counts.Oldest))
}
