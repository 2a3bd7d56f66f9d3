package http

import (
	"bytes"
	"encoding/json"
	"net/http"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/refusal"
)

// PolicyChanges is the answer to a change of policy.
type PolicyChanges struct {
	Changes []policy.Difference `json:"changes"`
	DryRun  bool                `json:"dry_run"`
	// Warnings are those of the usage document, after a change to the usage limits.
	Warnings []string `json:"warnings,omitempty"`
}

func showPolicy(c *call) error {
	document, err := c.caller.Policy().Get(c.ctx)
	if err != nil {
		return err
	}
	switch format := c.query.Get("format"); format {
	case "", "json":
		return c.answer(document, nil)
	case "yaml":
		writeHeader(c.w, http.StatusOK, "application/yaml")
		_, _ = c.w.Write(document.YAML()) // fails only when the client has gone
		return nil
	default:
		return refusal.New(refusal.BadRequest, "parameter format: %.40q is not offered; use json or yaml", format)
	}
}

func applyPolicy(c *call) error {
	file, err := c.body("policy", policy.MaxFileBytes)
	if err != nil {
		return err
	}
	document, err := policy.Parse(file)
	if err != nil {
		return refusal.New(refusal.BadRequest, "%v", err)
	}
	return commit(c, policy.Change{Replace: true, Set: *document})
}

func changePolicy(c *call) error {
	body, err := c.body("change", policy.MaxFileBytes)
	if err != nil {
		return err
	}
	var change policy.Change
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&change); err != nil {
		return refusal.New(refusal.BadRequest, `the change cannot be read: %v; send JSON such as {"set": {"quotas": {"api": {"rate": "100/s"}}}}`, err)
	}
	if len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		return refusal.New(refusal.BadRequest, "more follows the change; send one JSON object")
	}
	return commit(c, change)
}

func commit(c *call, change policy.Change) error {
	dryRun := c.query.flag("dry_run")
	if c.query.err != nil {
		return c.query.err
	}
	changes, err := c.caller.Policy().Change(c.ctx, change, dryRun)
	if err != nil {
		return err
	}
	answer := PolicyChanges{Changes: append([]policy.Difference{}, changes...), DryRun: dryRun}
	if !dryRun && change.Set.Usage != (policy.Usage{}) {
		usage, _ := c.caller.Cluster().Usage(c.ctx) // the change is made, so it must not be reported as failed
		answer.Warnings = usage.Warnings
	}
	return c.answer(answer, nil)
}

func listSchedules(c *call) error { return c.answer(c.caller.Schedules().List(c.ctx)) }
