package http

import (
	"encoding/json"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
)

// MaxAssignmentBytes bounds the body of one request that assigns keys to plans.
const MaxAssignmentBytes = 4 << 20

// Assigned is the answer to a change of keys' plans.
type Assigned struct {
	// Changed leaves out the keys that were on their plan already.
	Changed int64 `json:"changed"`
}

func listPlans(c *call) error { return c.answer(c.caller.Plans().List(c.ctx)) }

func listPlanKeys(c *call) error {
	const usualPage = 1000
	limit := c.query.integer("limit", usualPage, 1, admin.MaxPlanKeys)
	if c.query.err != nil {
		return c.query.err
	}
	page, err := c.caller.Plans().Keys(c.ctx, c.request.PathValue("plan"), c.query.Get("from"), int(limit))
	if err == nil && page.Next != "" {
		c.linkNext("from", page.Next)
	}
	return c.answer(page, err)
}

func assignPlan(c *call) error {
	changed, err := c.caller.Plans().Assign(c.ctx, []admin.Assignment{{Key: c.request.PathValue("key"), Plan: c.request.PathValue("plan")}})
	return c.answer(Assigned{changed}, err)
}

func unassignPlan(c *call) error {
	changed, err := c.caller.Plans().Unassign(c.ctx, c.request.PathValue("plan"), c.request.PathValue("key"))
	return c.answer(Assigned{changed}, err)
}

func assignPlans(c *call) error {
	body, err := c.body("list of assignments", MaxAssignmentBytes)
	if err != nil {
		return err
	}
	// A plan that is left out or null must not take a key off its own.
	var given []struct {
		Key  string  `json:"key"`
		Plan *string `json:"plan"`
	}
	if err := json.Unmarshal(body, &given); err != nil {
		return refusal.New(refusal.BadRequest, `the assignments cannot be read: %v; send JSON such as [{"key": "acme", "plan": "pro"}]`, err)
	}
	assignments := make([]admin.Assignment, len(given))
	for i, a := range given {
		if a.Plan == nil {
			return refusal.New(refusal.BadRequest, `assignment %d has no plan; give one, or "" to take the key off its plan`, i+1)
		}
		assignments[i] = admin.Assignment{Key: a.Key, Plan: *a.Plan}
	}
	changed, err := c.caller.Plans().Assign(c.ctx, assignments)
	return c.answer(Assigned{changed}, err)
}
