package jmsmodel

import (
	"strings"

	"github.com/sluicemq/sluice/internal/destination"
)

// Targets lists d's members as the broker names them. It is empty if Members refuses d.
func (d Destination) Targets() []destination.Destination {
	members, _ := d.Members()
	targets := make([]destination.Destination, len(members))
	for i, member := range members {
		targets[i] = destination.Destination{Name: member.BrokerName(), Topic: member.IsTopic()}
	}
	return targets
}

// Covers is Matches as JMS has it, where a final > may also stand for no word at all.
func Covers(pattern, name destination.Name) bool {
	stem, open := strings.CutSuffix(string(pattern), ".>")
	return pattern.Matches(name) || open && destination.Name(stem).Matches(name)
}
