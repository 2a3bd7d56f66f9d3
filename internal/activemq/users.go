package activemq

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/fsm/access"
	"github.com/sluicemq/sluice/internal/destination"
)

// User is a login, with the rights of its groups.
type User struct {
	Name     string        `json:"name"`
	Rights   access.Rights `json:"rights"`
	Password Password      `json:"-"`
}

// Password shows as an address when it is printed by mistake.
type Password struct{ text *string }

// Reveal is the password, or "" if the files do not give one that Sluice can take.
func (p Password) Reveal() string { return valueOr(p.text, "") }

// security is what the plugins for authentication and authorization say.
type security struct {
	logins map[string]login
	// authorization is nil if all who log in may do anything.
	authorization *element
	// grants add up, whichever is the closest. With no entry for temporaries, anybody may use them.
	grants    []grant
	temporary *grant
}

// grant is an <authorizationEntry> for one pattern.
type grant struct {
	destination.Destination
	read, write, admin []string
	// byName says that the lists have users, and not groups.
	byName bool
	from   *element
}

// maxGrants bounds the patterns, which are compared with each other for each user.
const maxGrants = 4096

const advisories destination.Name = "ActiveMQ.Advisory.>"

func (in *importer) readAuthorization(plugin *element) {
	s := &in.security
	s.authorization = plugin
	entries := plugin.child("map", "authorizationMap")
	byName := in.namesUsers(entries)
	for e := range entries.child("authorizationEntries").each() {
		if e.used = e.is("authorizationEntry"); !e.used {
			continue
		}
		g := in.readGrant(e, byName)
		covered, _ := in.covered(e)
		for _, g.Destination = range covered {
			s.grants = append(s.grants, g)
		}
	}
	if e := entries.child("defaultEntry", "authorizationEntry"); e != nil {
		g := in.readGrant(e, byName)
		for _, topic := range []bool{false, true} {
			g.Destination = destination.Destination{Name: everything, Topic: topic}
			s.grants = append(s.grants, g)
		}
	}
	if e := entries.child("tempDestinationAuthorizationEntry", "tempDestinationAuthorizationEntry"); e != nil {
		s.temporary = new(in.readGrant(e, byName))
	}
	if len(s.grants) > maxGrants {
		in.refuse(plugin, "the entries name more than %d destinations; cover many with one pattern", maxGrants)
		s.grants = nil
	}
}

func (in *importer) namesUsers(e *element) bool {
	return strings.HasSuffix(valueOr(in.text(e, "groupClass"), ""), ".UserPrincipal")
}

func (in *importer) readGrant(e *element, byName bool) grant {
	list := func(name string) []string { return splitGroups(valueOr(in.text(e, name), "")) }
	return grant{read: list("read"), write: list("write"), admin: list("admin"), byName: in.namesUsers(e) || byName, from: e}
}

func (in *importer) users() (users []User) {
	s := &in.security
	if s.authorization != nil && len(s.logins) == 0 {
		s.authorization.lose("there is no user to give these rights to; " + addUsers)
	} else if len(s.grants) > 0 {
		s.authorization.note("ActiveMQ's admin makes and deletes destinations, while Sluice's also changes their settings; " +
			"so only a user with all rights over all queues and topics has it")
	}
	for _, name := range slices.Sorted(maps.Keys(s.logins)) {
		user := User{Name: name, Rights: s.rightsOf(name), Password: s.logins[name].password}
		if err := user.Rights.Check(); err != nil {
			s.authorization.warn(fmt.Sprintf("%q gets no rights: %v", name, err))
			user.Rights = access.Rights{}
		}
		users = append(users, user)
	}
	return users
}

func (s *security) rightsOf(user string) access.Rights {
	if s.authorization == nil {
		return access.Rights{Publish: []string{everything}, Consume: []string{everything}, View: []string{everything}}
	}
	groups := s.logins[user].groups
	listed := func(g *grant, list []string) bool {
		return slices.ContainsFunc(list, func(name string) bool {
			return name == "*" || g.byName && name == user || !g.byName && slices.Contains(groups, name)
		})
	}
	reads := func(g *grant) bool { return listed(g, g.read) }
	writes := func(g *grant) bool { return listed(g, g.write) }
	administers := func(g *grant) bool { return listed(g, g.admin) }
	if s.overAll(reads) && s.overAll(writes) && s.overAll(administers) {
		return access.All()
	}
	// ActiveMQ's clients need to write to advisories only because connecting makes those topics.
	publishes := func(g *grant) bool { return writes(g) && !advisories.Matches(g.Name) }
	rights := access.Rights{Publish: s.patterns(user, access.Publish, publishes), Consume: s.patterns(user, access.Consume, reads)}

	// Advisories and statistics tell only of what a user may view.
	used := slices.DeleteFunc(slices.Concat(rights.Publish, rights.Consume), func(pattern string) bool {
		return advisories.Matches(destination.Name(pattern)) || destination.Name(pattern).IsTemporary()
	})
	if view := (access.Rights{View: broadest(used)}); view.Check() == nil {
		rights.View = view.View
	}
	return rights
}

// broadest sorts the patterns that no other covers.
func broadest(patterns []string) (kept []string) {
	for _, pattern := range patterns {
		name := destination.Name(pattern)
		if !slices.ContainsFunc(kept, func(k string) bool { return destination.Name(k).Matches(name) }) {
			kept = append(slices.DeleteFunc(kept, func(k string) bool { return name.Matches(destination.Name(k)) }), pattern)
		}
	}
	slices.Sort(kept)
	return kept
}

func (s *security) overAll(has func(*grant) bool) bool {
	held := s.held(has)
	return covers(held, destination.Destination{Name: everything}) && covers(held, destination.Destination{Name: everything, Topic: true})
}

func (s *security) held(has func(*grant) bool) (held []*grant) {
	for i := range s.grants {
		if g := &s.grants[i]; has(g) {
			held = append(held, g)
		}
	}
	return held
}

func covers(held []*grant, d destination.Destination) bool {
	return slices.ContainsFunc(held, func(g *grant) bool { return g.Topic == d.Topic && g.Name.Matches(d.Name) })
}

// patterns lists where a user has a right. In Sluice that is over queues and topics alike, so a grant is
// withheld if it would open what an entry for the other kind keeps from this user.
func (s *security) patterns(user string, right access.Right, has func(*grant) bool) (patterns []string) {
	held := s.held(has)
	for _, g := range held {
		opened := slices.IndexFunc(s.grants, func(other grant) bool {
			return other.Topic != g.Topic && g.Name.Matches(other.Name) && !advisories.Matches(other.Name) && !covers(held, other.Destination)
		})
		if opened >= 0 {
			g.from.warn(fmt.Sprintf("%q does not get %v over %q: rights hold for queues and topics alike, so it would open %q too; grant narrower patterns",
				user, right, g.Name, s.grants[opened].Destination))
			continue
		}
		for _, name := range withStem(g.Name) {
			if name != "ActiveMQ.Advisory" {
				patterns = append(patterns, string(name))
			}
		}
	}
	if s.temporary == nil || has(s.temporary) {
		patterns = append(patterns, string(destination.Temporary(everything)))
	}
	return broadest(patterns)
}
