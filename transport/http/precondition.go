package http

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluicemq/sluice/internal/admin"
	"github.com/sluicemq/sluice/internal/refusal"
)

var (
	// listedTag is the first member of a list, and what ends it. A tag may lack its quotes, as shells take them.
	listedTag = regexp.MustCompile(`^(?:(W/)?"([^"\s]*)"|(\w+))[ \t]*(?:,[ \t,]*|$)`)
	pinLine   = regexp.MustCompile(`(?mi)^[ \t]*#[ \t]*if-match: *(\S+)\s*$`)
)

// pinned puts a line before a policy file, with which it is applied only to the policy that it was made from.
func pinned(file []byte, tag string) []byte {
	return slices.Concat(fmt.Appendf(nil, "# if-match: %s\n", tag), file)
}

// PinnedTag is the tag that a policy file was exported with, or "".
func PinnedTag(file []byte) string {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), file) // what cannot be decoded is replaced
	if found := pinLine.FindSubmatch(text); found != nil {
		return string(found[1])
	}
	return ""
}

func (c *call) setETag(tag string) { c.w.Header().Set("ETag", `"`+tag+`"`) }

// ifMatch reads the request's precondition, which goes before the tag that its file is pinned to.
func (c *call) ifMatch(pin string) (admin.Precondition, error) {
	headers := c.request.Header.Values("If-Match")
	switch {
	case len(headers) > 0 && c.query.Has("if_match"):
		return nil, refusal.New(refusal.BadRequest, "the request has both If-Match and if_match; give one of them")
	case len(headers) > 0:
		return parseIfMatch("header If-Match", strings.Join(headers, ","))
	case c.query.Has("if_match"):
		return parseIfMatch("parameter if_match", c.query.Get("if_match"))
	}
	return parseIfMatch("the file's if-match line", cmp.Or(pin, "*"))
}

// parseIfMatch follows RFC 9110, 13.1.1. There always is a policy, so * is no condition.
func parseIfMatch(source, list string) (admin.Precondition, error) {
	if strings.TrimSpace(list) == "*" {
		return nil, nil
	}
	var strong []string
	for rest, first := strings.TrimLeft(list, " \t,"), true; first || rest != ""; first = false {
		member := listedTag.FindStringSubmatch(rest)
		if member == nil {
			return nil, refusal.New(refusal.BadRequest, "%s: %.60q is neither * nor a list of tags; send the ETag of GET /v1/policy", source, list)
		}
		if rest = rest[len(member[0]):]; member[1] == "" {
			strong = append(strong, member[2]+member[3])
		}
	}
	if len(strong) == 0 {
		return func(string) *refusal.Error {
			return refusal.New(refusal.PolicyChanged, "%s: a weak tag never matches, so nothing was applied; if a proxy added the W/, leave that out", source)
		}, nil
	}
	return admin.HasTag(strong...), nil
}
