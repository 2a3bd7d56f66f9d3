package http

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/sluicemq/sluice/fsm/policy"
	"github.com/sluicemq/sluice/internal/refusal"
)

// PolicyChanges is the answer to a change of policy.
type PolicyChanges struct {
	Changes []policy.Difference `json:"changes"`
	DryRun  bool                `json:"dry_run"`
	// Tag is that of the policy as the request leaves it. A node of the first release gives none.
	Tag string `json:"tag,omitempty"`
	// Warnings are those of the usage document, after a change to the usage limits.
	Warnings []string `json:"warnings,omitempty"`
}

// TaggedPolicy is for a client that gets no headers.
type TaggedPolicy struct {
	Tag    string           `json:"tag"`
	Policy *policy.Document `json:"policy"`
}

func showPolicy(c *call) error {
	format, withTag := cmp.Or(c.query.Get("format"), "json"), c.query.flag("with_tag")
	if format != "json" && format != "yaml" {
		return refusal.New(refusal.BadRequest, "parameter format: %.40q is not offered; use json or yaml", format)
	}
	check, err := c.ifMatch("")
	if err = cmp.Or(c.query.err, err); err != nil {
		return err
	}
	document, tag, err := c.caller.Policy().Get(c.ctx)
	if err == nil && check != nil {
		err = check(tag).OrNil()
	}
	if err != nil {
		return err
	}
	c.setETag(tag)
	switch {
	case format == "json" && withTag:
		return c.answer(TaggedPolicy{tag, document}, nil)
	case format == "json":
		return c.answer(document, nil)
	}
	file := document.YAML()
	if withTag {
		file = pinned(file, tag)
	}
	writeHeader(c.w, http.StatusOK, "application/yaml")
	_, _ = c.w.Write(file) // fails only when the client has gone
	return nil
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
	return commit(c, policy.Change{Replace: true, Set: *document}, PinnedTag(file))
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
	return commit(c, change, "")
}

func commit(c *call, change policy.Change, pin string) error {
	if c.request.Header.Get("If-None-Match") != "" {
		return refusal.New(refusal.BadRequest, "a change takes no If-None-Match, as there always is a policy; send its ETag as If-Match")
	}
	dryRun := c.query.flag("dry_run")
	check, err := c.ifMatch(pin)
	if err = cmp.Or(c.query.err, err); err != nil {
		return err
	}
	changes, tag, err := c.caller.Policy().ChangeIf(c.ctx, check, change, dryRun)
	if err != nil {
		return err
	}
	c.setETag(tag)
	answer := PolicyChanges{Changes: append([]policy.Difference{}, changes...), DryRun: dryRun, Tag: tag}
	if !dryRun && change.Set.Usage != (policy.Usage{}) {
		usage, _ := c.caller.Cluster().Usage(c.ctx) // the change is made, so it must not be reported as failed
		answer.Warnings = usage.Warnings
	}
	return c.answer(answer, nil)
}

func listSchedules(c *call) error { return c.answer(c.caller.Schedules().List(c.ctx)) }
