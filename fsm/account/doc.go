// Package account keeps the cluster's accounts: the bytes in store and temp, the counters of
// quotas, the plans that keys are on, the callers who wait and the permits that are out.
//
// It is part of the state machine, so it reads no clock and its results never depend on map order.
// The arithmetic of each algorithm is left to package limits, and what a message needs to fsm, which
// states that as claims. We turned down a check for each kind of limit: with claims, a publish, a
// transaction and an Acquire are all charged wholly or not at all by the same code.
package account
