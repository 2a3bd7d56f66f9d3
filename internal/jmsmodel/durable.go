package jmsmodel

import (
	"net/url"
	"strings"
)

// Word makes any text fit to be one word of a name.
func Word(text string) string { return strings.ReplaceAll(url.QueryEscape(text), ".", "%2E") }

// DurableName is the broker's name for one of a client's durable subscriptions.
func DurableName(clientID, name string) string {
	if clientID == "" {
		return Word(name)
	}
	return Word(clientID) + "." + Word(name)
}
