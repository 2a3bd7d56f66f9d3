// Package operation carries out the operations that the state machine has stored: purges, redrives, moves
// and replays of the messages that a filter chooses.
//
// The leader's node searches its replica and logs the positions that it finds. We turned down running
// the filter in Apply, where every replica would read every content, and a selector's meaning could never change.
package operation
