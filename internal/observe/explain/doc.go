// Package explain says why a queue is backed up: [Evidence] goes in, and a [Report] with ranked
// findings comes out. It reads no clock and no socket; gathering the evidence is the broker's.
//
// Findings are ranked by a fixed order of causes, in which one that would produce the symptoms
// of another comes first. Scoring them was turned down: a weight cannot be checked by the
// operator who reads it, while each figure in a finding can.
package explain
