// Package schedule publishes the policy's schedules. It runs on every node and acts on the leader,
// where it works out what is due and proposes an [fsm.Occur] for it. It also keeps the time zones of
// quotas up to date, which is the other work that needs a calendar.
//
// It keeps nothing that matters. How far each schedule has come is replicated state, and Apply takes an
// Occur only for that state, so two nodes that both think they lead do no harm. A timer inside Apply
// was turned down: it would need a calendar there, and replicas' time-zone data may differ.
package schedule
