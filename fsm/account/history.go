package account

import "github.com/sluicemq/sluice/internal/sat"

// Acked messages are kept in the room that the store has to spare. No claim counts them, so they never
// hold up a producer. Instead they are dropped while they and the live messages together are near the limit.

// historyMargin is the part of the store's limit that they leave free, for what arrives while they go.
const historyMargin = 8

// History is the meter of the messages that only histories hold.
func (u *Usage) History() *sat.Size { return &u.history }

// HistoryRecords is the meter of the histories' own records.
func (u *Usage) HistoryRecords() *sat.Size { return &u.historyRecords }

// Crowded reports whether the histories must give way.
func (m *Meters) Crowded() bool {
	u, limit := m.usage, m.Read(UsageID(false)).Limit
	return len(u.lowDisks) > 0 || limit > 0 && u.store.Plus(u.history).Plus(u.historyRecords).Exceeds(limit-limit/historyMargin)
}

// History is the bytes that kept messages take, with their records.
func (v View) History() int64 {
	return v.a.Meters.usage.history.Plus(v.a.Meters.usage.historyRecords).Int64()
}
