package cli

import (
	"strings"
	"testing"

	"github.com/sluicemq/sluice/internal/observe/explain"
)

func TestExplainNamesTheCauseAndItsRemedyWorks(t *testing.T) {
	n := oneNode(t)
	n.Sluice("publish", "jobs", "work", "--count", "3")
	n.Sluice("queue", "pause", "jobs")
	contains(t, n.Sluice("explain", "jobs"), "3 ready", "1. paused", "2. no_consumers")

	remedy := decode[explain.Report](t, n.Sluice("explain", "jobs", "--json")).Findings[0].Remedy
	n.Sluice(strings.Fields(remedy)[1:]...)
	n.Sluice("consume", "jobs", "--count", "3")
	contains(t, n.Sluice("explain", "jobs"), "empty", "No findings")
	exits(t, n.Command("explain", "nowhere"), 1, "nowhere")
}
