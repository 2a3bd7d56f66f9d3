package fsm

import (
	"encoding/binary"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/queue"
)

// openEnv gives queues the records that are too many to keep in memory.
func openEnv(s *store.Store, root *root, host queue.Host) *queue.Env {
	meter := root.usage.MetadataMeter(account.QueueMetadata)
	lanes := store.Paged[queue.LaneID, queue.Lane](s, store.Lanes, appendLaneID).Metered(meter, queue.WeighLane)
	return &queue.Env{
		Now:      root.now(),
		Level:    root.level,
		Lanes:    lanes,
		RefPages: store.Paged[queue.PageID, queue.Page[queue.Ref, *queue.Ref]](s, store.RefPages, appendPageID).Metered(meter, queue.WeighPage),
		KeyPages: store.Paged[queue.PageID, queue.Page[queue.Key, *queue.Key]](s, store.KeyPages, appendPageID),
		Timers:   store.NewTimeline[queue.Timer](s, store.Timers).Metered(meter, queue.WeighTimer),
		LaneKeys: listKeys(lanes.Keys),
		LiveKeys: listKeys(lanes.LiveKeys),
		Missed:   s.Missed,
		Host:     host,
	}
}

func appendLaneID(buf []byte, id queue.LaneID) []byte {
	return append(binary.BigEndian.AppendUint64(buf, id.Backlog), id.Key...)
}

func appendPageID(buf []byte, id queue.PageID) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, id.List), id.Number)
}

func listKeys(list func(from, to queue.LaneID, limit int) []string) func(queue.LaneID, int) []queue.Key {
	return func(from queue.LaneID, limit int) (keys []queue.Key) {
		for _, encoded := range list(from, queue.LaneID{Backlog: from.Backlog + 1}, limit) {
			keys = append(keys, queue.Key(encoded[8:]))
		}
		return keys
	}
}
