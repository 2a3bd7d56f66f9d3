package queue

import "github.com/sluicemq/sluice/internal/destination"

// CheckName is destination.Name.Check.
func CheckName(name string) error { return destination.Name(name).Check() }

// CheckPattern is destination.Name.CheckPattern.
func CheckPattern(pattern string) error { return destination.Name(pattern).CheckPattern() }

// Match is destination.Name.Matches.
func Match(pattern, name string) bool {
	return destination.Name(pattern).Matches(destination.Name(name))
}

// MaxNameLength is destination.MaxLength.
const MaxNameLength = destination.MaxLength
