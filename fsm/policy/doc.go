// Package policy owns the cluster's settings as one document: usage limits, queue and topic settings
// by pattern, routes, quotas and schedules. It reads and writes the document as YAML and JSON, checks it,
// changes it and resolves what it means for one queue or one key. Storing, replicating and
// enforcing it are left to the state machine.
//
// Each setting is one row in a table of [Key]s, from which the file reader, the export, the
// diff, the range checks and the command line's flags all follow. One line in bind.go ties a
// queue's setting to the field that it decides, for both [Document.Resolve] and [Spell].
// Decoding YAML straight into the structs was turned down: it cannot take loosely typed keys,
// suggest a spelling, or say on which line two settings contradict each other.
//
// [ReadChange], [ReadDocument], [Document.Apply] and [Document.Resolve] run on every replica, so
// no result of theirs depends on the Unicode tables of the build. Names do, and a schedule's times depend
// on time-zone data, so [Change.Check] looks at both before the log.
// The rest is read back as our own JSON encoder wrote it: keys in
// their exact case, and values in ASCII but for the µ of a microsecond.
package policy
