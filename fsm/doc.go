// Package fsm is the replicated state machine: the commands, and what applying them does. Everybody
// else reads it through a [View].
//
// Apply gives the same state and the same effects on every replica that has seen the same
// log. It reads no clock, network or random source, and map order never reaches a result.
// One queue's rules are left to package queue, usage and quotas to account, and where a topic's
// messages go to route. Package replica makes sure that calls never overlap.
//
// Messages are leased inside Apply. We turned down leasing on the leader alone: it needs a
// second round through the log for each delivery, and a follower could not serve its own
// consumers from its own replica.
package fsm
