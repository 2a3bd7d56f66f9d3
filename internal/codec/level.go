package codec

import "fmt"

// Level numbers what a build can read and apply. A release that adds a field, a command or a
// changed rule adds a level, and the cluster uses it once every member runs it.
//
// Each record and command is written at the lowest level that can hold it. So one that does not use
// a new field stays readable by older builds, and its bytes do not depend on when it was written.
type Level uint8

// The levels.
const (
	Original Level = iota
	// NoWording keeps codes in the state where Original kept English, and the level itself.
	NoWording
	// Stepwise does long work as stored jobs, and limits metadata.
	Stepwise

	Latest = Stepwise
)

// Version is the byte that marks a stored value of this level.
func (l Level) Version() byte { return byte(l) + 1 }

// LevelOf is the inverse of Version.
func LevelOf(version byte) (Level, error) {
	if level := Level(version - 1); level <= Latest {
		return level, nil
	}
	return 0, Newer(fmt.Sprintf("a record of version %d", version))
}

// Added codes a field that came with a level. A record of a lower one reads as having none.
func Added[T comparable](c *Coder, level Level, v *T, code func(*Coder, *T)) {
	var zero T
	if *v != zero {
		c.Require(level)
	}
	if c.level >= level {
		code(c, v)
	} else if c.reading {
		*v = zero
	}
}

// Require has the record written at a level or above, as when it is of a kind that came with it.
func (c *Coder) Require(level Level) { c.required = max(c.required, level) }

// AddedRecord is Added for a field that lists fields of its own.
func AddedRecord[T comparable, P Pointer[T]](c *Coder, level Level, v *T) {
	Added(c, level, v, func(c *Coder, v *T) { P(v).Code(c) })
}

// AddedRecords is Added for a slice of records.
func AddedRecords[T any, P Pointer[T]](c *Coder, level Level, v *[]T) {
	if len(*v) > 0 && !c.reading {
		c.Require(level)
	}
	if c.level >= level {
		Records[T, P](c, v)
	} else if c.reading {
		*v = nil
	}
}
