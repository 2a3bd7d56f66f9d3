package fsm

import (
	"encoding/binary"

	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/queue"
)

// openEnv gives queues the records that are too many to keep in memory.
func openEnv(s *store.Store, root *root, host queue.Host) queue.Env {
	lanes := store.Paged[queue.LaneID, queue.Lane](s, store.Lanes, appendLaneID)
	return queue.Env{
		Now:      root.Time,
		Level:    root.level,
		Lanes:    lanes,
		RefPages: store.Paged[queue.PageID, queue.Page[queue.Ref, *queue.Ref]](s, store.RefPages, appendPageID),
		KeyPages: store.Paged[queue.PageID, queue.Page[queue.Key, *queue.Key]](s, store.KeyPages, appendPageID),
		Timers:   store.NewTimeline[queue.Timer](s, store.Timers),
		LaneKeys: func(from queue.LaneID, limit int) (keys []queue.Key) {
			for _, encoded := range lanes.Keys(from, queue.LaneID{Backlog: from.Backlog + 1}, limit) {
				keys = append(keys, queue.Key(encoded[8:]))
			}
			return keys
		},
		Missed: s.Missed,
		Host:   host,
	}
}

func appendLaneID(buf []byte, id queue.LaneID) []byte {
	return append(binary.BigEndian.AppendUint64(buf, id.Backlog), id.Key...)
}

func appendPageID(buf []byte, id queue.PageID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, id.List), id.Number)
}
