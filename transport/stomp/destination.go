package stomp

import (
	"net/url"
	"strings"

	"github.com/sluicemq/sluice/internal/refusal"
	"github.com/sluicemq/sluice/transport/internal/jms"
)

// A connection calls its own temporary destinations what it likes, under ownPrefixes.
// Everyone else sees their real names, under prefixes.
var (
	prefixes = map[jms.Kind]string{
		jms.Queue: "/queue/", jms.Topic: "/topic/", jms.TempQueue: "/remote-temp-queue/", jms.TempTopic: "/remote-temp-topic/",
	}
	ownPrefixes = map[jms.Kind]string{jms.TempQueue: "/temp-queue/", jms.TempTopic: "/temp-topic/"}
)

// destination reads a header, creating the temporary destinations that it names.
func (c *connection) destination(paths string) (jms.Destination, *refusal.Error) {
	var whole jms.Destination
	var name strings.Builder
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

func (c *connection) member(path string) (d jms.Destination, own bool) {
	for kind, prefix := range prefixes {
		if name, ok := strings.CutPrefix(path, prefix); ok {
			return jms.Destination{Kind: kind, Name: name}, false
		}
	}
	for kind, prefix := range ownPrefixes {
		if name, ok := strings.CutPrefix(path, prefix); ok {
			// The Java client expects a number at the end of a temporary name.
			return jms.Destination{Kind: kind, Name: c.link.ID + ":" + jms.Word(name) + ":1"}, true
		}
	}
	return jms.ParseDestination(path, jms.Queue), false
}

// path is a destination as this connection knows it.
func (c *connection) path(d jms.Destination) string {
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
