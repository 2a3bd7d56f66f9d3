package access

import (
	"fmt"
	"iter"
	"slices"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/destination"
)

// Right is a kind of thing that a user may do.
type Right uint8

// The rights. Admin includes the others, and Consume includes Read, over the same names.
const (
	Publish Right = iota
	Consume
	// Read is seeing messages, without taking or changing them.
	Read
	Acquire
	View
	Admin
)

// String is the name to users, and the code in the audit trail.
func (r Right) String() string {
	return [...]string{"publish", "consume", "read", "acquire", "view", "admin"}[r]
}

// Everything is the pattern that covers all names. Admin over it runs the cluster.
const Everything = ">"

// maxPatterns bounds each right's list, which is walked for every message.
const maxPatterns = 64

// Rights has the patterns over which each right is granted.
type Rights struct {
	Publish []string `json:"publish,omitempty"`
	Consume []string `json:"consume,omitempty"`
	Read    []string `json:"read,omitempty"`
	Acquire []string `json:"acquire,omitempty"`
	View    []string `json:"view,omitempty"`
	Admin   []string `json:"admin,omitempty"`
}

// All returns the rights of somebody who may do anything.
func All() Rights { return Rights{Admin: everything} }

var everything = []string{Everything}

func (r *Rights) lists() [Admin + 1]*[]string {
	return [...]*[]string{&r.Publish, &r.Consume, &r.Read, &r.Acquire, &r.View, &r.Admin}
}

// Granted yields each right that has patterns of its own.
func (r *Rights) Granted() iter.Seq2[Right, []string] {
	return func(yield func(Right, []string) bool) {
		for right, patterns := range r.lists() {
			if len(*patterns) > 0 && !yield(Right(right), *patterns) {
				return
			}
		}
	}
}

// Code lists the stored fields.
func (r *Rights) Code(c *codec.Coder) {
	for _, patterns := range [...]*[]string{&r.Publish, &r.Consume, &r.Acquire, &r.View, &r.Admin} {
		codec.Slice(c, patterns, codec.String)
	}
	reads := len(r.Read) > 0
	if codec.Added(c, codec.Stepwise, &reads, codec.Bool); reads {
		codec.Slice(c, &r.Read, codec.String)
	} else if c.Reading() {
		r.Read = nil
	}
}

// Check says why the rights cannot be granted.
func (r *Rights) Check() error {
	for right, patterns := range r.lists() {
		if len(*patterns) > maxPatterns {
			return fmt.Errorf("the %v right has %d patterns; use at most %d, with wildcards", Right(right), len(*patterns), maxPatterns)
		}
		for _, pattern := range *patterns {
			if err := destination.Name(pattern).CheckPattern(); err != nil {
				return fmt.Errorf("the %v right: %w", Right(right), err)
			}
		}
	}
	return nil
}

// Equal reports whether both have the same lists.
func (r *Rights) Equal(other *Rights) bool {
	mine, theirs := r.lists(), other.lists()
	return slices.EqualFunc(mine[:], theirs[:], func(a, b *[]string) bool { return slices.Equal(*a, *b) })
}

// Allows reports whether the right is granted over a name, or over all that a pattern covers.
// A subscription goes by its topics.
func (r *Rights) Allows(right Right, name destination.Name) bool {
	for each := range name.Source().Members() {
		if each == destination.Jobs {
			each = Everything
		}
		covers := func(pattern string) bool { return destination.Name(pattern).Matches(each) }
		if !r.anyPattern(right, covers) {
			return false
		}
	}
	return true
}

// anyPattern looks through the patterns of a right, and of those that include it.
func (r *Rights) anyPattern(right Right, fits func(pattern string) bool) bool {
	return slices.ContainsFunc(r.Admin, fits) || slices.ContainsFunc(*r.lists()[right], fits) ||
		right == Read && slices.ContainsFunc(r.Consume, fits)
}

// AllowsAny reports whether the right is granted over any name at all.
func (r *Rights) AllowsAny(right Right) bool {
	return r.anyPattern(right, func(string) bool { return true })
}

// RunCluster reports whether they reach to users, members and backups.
func (r *Rights) RunCluster() bool { return r.Allows(Admin, Everything) }
