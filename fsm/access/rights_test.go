package access

import (
	"testing"

	"github.com/sluicemq/sluice/internal/destination"
)

func TestARightCoversOnlyWhatItsPatternsCoverWhole(t *testing.T) {
	rights := Rights{Consume: []string{"orders.*", "audit.>"}, Admin: []string{"own.>"}}
	for name, want := range map[string]bool{
		"orders.eu": true, "orders.*": true, "audit.a.b": true, "audit.*.>": true, "own.x": true,
		"orders.eu,audit.x": true, "billing@orders.eu": true,
		"orders": false, "orders.>": false, "orders.eu.dead": false, "*.eu": false, ">": false, "": false,
		"orders.eu,payroll": false, "orders.eu@payroll": false, "x@orders.eu,payroll": false,
	} {
		if got := rights.Allows(Consume, destination.Name(name)); got != want {
			t.Errorf("consume %q: %v, want %v", name, got, want)
		}
	}
	if rights.Allows(Publish, "orders.eu") || !rights.Allows(Publish, "own.x") {
		t.Error("admin must include the other rights, and consume must not")
	}
	if wide := (Rights{Admin: []string{"*", "*.>"}, View: []string{Everything}}); wide.RunCluster() {
		t.Error("only admin over > runs the cluster")
	}
}
