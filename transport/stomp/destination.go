package stomp

import (
	"net/url"
	"strings"

	"github.com/sluicemq/sluice/internal/jmsmodel"
	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
)

// A connection calls its own temporary destinations what it likes, under ownPrefixes.
// Everyone else sees their real names, under prefixes.
var (
	prefixes = map[jmsmodel.Kind]string{
		jmsmodel.Queue: "/queue/", jmsmodel.Topic: "/topic/", jmsmodel.TempQueue: "/remote-temp-queue/", jmsmodel.TempTopic: "/remote-temp-topic/",
	}
	ownPrefixes = map[jmsmodel.Kind]string{jmsmodel.TempQueue: "/temp-queue/", jmsmodel.TempTopic: "/temp-topic/"}
)

// destination reads a header, creating the temporary destinations that it names.
func (c *connection) destination(paths string) (jmsmodel.Destination, *refusal.Error) {
	var whole jmsmodel.Destination
	var name strings.Builder
	paths, _, _ = strings.Cut(paths, "?") // only ActiveMQ's Java client acts on what follows
	for path := range strings.SplitSeq(paths, ",") {
		d, own := c.member(strings.TrimSpace(path))
		if own && !c.temporaries[d] {
			if err := c.link.Temporaries.Create(d); err != nil {
				return d, err
			}
			c.temporaries[d] = true
		}
		if name.Len() == 0 {
			whole.Kind = d.Kind
			name.WriteString(d.Name)
		} else {
			name.WriteString("," + d.String())
		}
	}
	whole.Name = name.String()
	return whole, nil
}

func (c *connection) member(path string) (d jmsmodel.Destination, own bool) {
	for kind, prefix := range prefixes {
		if name, ok := strings.CutPrefix(path, prefix); ok {
			return jmsmodel.Destination{Kind: kind, Name: name}, false
		}
	}
	for kind, prefix := range ownPrefixes {
		if name, ok := strings.CutPrefix(path, prefix); ok {
			// The Java client expects a number at the end of a temporary name.
			return jmsmodel.Destination{Kind: kind, Name: c.link.ID + ":" + jms.Word(name) + ":1"}, true
		}
	}
	return jmsmodel.ParseDestination(path, jmsmodel.Queue), false
}

// isPath reports whether text begins as a destination does.
func isPath(text string) bool {
	for _, set := range []map[jmsmodel.Kind]string{prefixes, ownPrefixes} {
		for _, prefix := range set {
			if strings.HasPrefix(trim(text), prefix) {
				return true
			}
		}
	}
	return false
}

// path is a destination as this connection knows it.
func (c *connection) path(d jmsmodel.Destination) string {
	if d.Name == "" {
		return ""
	}
	if word, ok := strings.CutPrefix(d.Name, c.link.ID+":"); ok && d.IsTemporary() {
		if name, err := url.QueryUnescape(strings.TrimSuffix(word, ":1")); err == nil {
			return ownPrefixes[d.Kind] + name
		}
	}
	return prefixes[d.Kind] + d.Name
}
