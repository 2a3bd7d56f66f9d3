package fsm

import (
	"encoding/binary"

	"github.com/sluicemq/sluice/fsm/account"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/sat"
	"github.com/sluicemq/sluice/queue"
)

// openEnv gives queues the records that are too many to keep in memory.
func openEnv(s *store.Store, root *root, host queue.Host) *queue.Env {
	meter := root.usage.MetadataMeter(account.QueueMetadata)
	lanes := store.Paged[queue.LaneID, queue.Lane](s, store.Lanes, appendLaneID).Metered(meter, queue.WeighLane)
	return &queue.Env{
		Now:          root.now(),
		Level:        root.level,
		Lanes:        lanes,
		RefPages:     store.Paged[queue.PageID, queue.Page[queue.Ref, *queue.Ref]](s, store.RefPages, appendPageID).Metered(meter, queue.WeighPage),
		KeyPages:     store.Paged[queue.PageID, queue.Page[queue.Key, *queue.Key]](s, store.KeyPages, appendPageID),
		Timers:       store.NewTimeline[queue.Timer](s, store.Timers).Metered(meter, queue.WeighTimer),
		FirstTracked: root.firstTracked,
		Locators:     openLocators(s, store.Locators, meter),
		Acks:         store.NewTimeline[queue.Ack](s, store.AckedTimes).Metered(root.usage.HistoryRecords(), queue.WeighAck),
		AckLocators:  openLocators(s, store.AckedLocators, root.usage.HistoryRecords()),
		LaneKeys:     listKeys(lanes.Keys),
		LiveKeys:     listKeys(lanes.LiveKeys),
		Missed:       s.Missed,
		Host:         host,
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

type locators struct {
	*store.Table[queue.LocatorID, queue.Locator, *queue.Locator]
}

func openLocators(s *store.Store, prefix store.Prefix, meter *sat.Size) locators {
	return locators{store.Paged[queue.LocatorID, queue.Locator](s, prefix, appendLocatorID).Metered(meter, queue.WeighLocator)}
}

func appendLocatorID(buf []byte, id queue.LocatorID) []byte {
	buf = append(binary.AppendUvarint(binary.AppendUvarint(buf, id.Set), uint64(len(id.Key))), id.Key...)
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, id.ID), id.Order)
}

// List is for ids of one set and key.
func (ls locators) List(from, to queue.LocatorID, limit int) (ids []queue.LocatorID) {
	for _, encoded := range ls.Keys(from, to, limit) {
		numbers := []byte(encoded[len(encoded)-16:])
		ids = append(ids, queue.LocatorID{Set: from.Set, Key: from.Key, ID: binary.BigEndian.Uint64(numbers), Order: binary.BigEndian.Uint64(numbers[8:])})
	}
	return ids
}
