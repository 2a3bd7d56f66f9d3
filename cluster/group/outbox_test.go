package group

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluicemq/sluice/cluster/internal/ledger"
	"github.com/sluicemq/sluice/internal/testkit"
)

// Links break at random; what they carried is lost, or arrives late among the resends.
func TestTheOutboxAndLedgerDeliverEachCommandOnceOverBreakingLinks(t *testing.T) {
	const commands = 300
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		box, book := newOutbox(), new(ledger.Ledger)
		_, err := book.Admit(ledger.BeginRecord("a", 1, 0))
		testkit.Must(t, err)
		box.reset(1, nil)
		var link, strays [][]byte
		var proposed, applied uint64
		deliver := func(record []byte) {
			entry, err := book.Admit(record)
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for _, batch := range entry.Batches {
				for _, command := range batch.Commands {
					if applied++; binary.BigEndian.Uint64(command) != applied {
						t.Fatalf("seed %d: command %d came in place of %d", seed, binary.BigEndian.Uint64(command), applied)
					}
				}
			}
			box.applied(book.Node("a").Applied)
		}
		for step := 0; applied < commands; step++ {
			switch roll := random.IntN(20); {
			case step > 100*commands:
				t.Fatalf("seed %d: stuck after %d commands", seed, applied)
			case roll < 8 && proposed < commands:
				proposed++
				padding := make([]byte, random.IntN(10)/9*random.IntN(batchBytes))
				box.add(append(binary.BigEndian.AppendUint64(nil, proposed), padding...))
			case roll < 13:
				if record := box.take(); record != nil {
					link = append(link, slices.Clone(record))
				}
			case roll < 18 && len(link) > 0:
				deliver(link[0])
				link = link[1:]
			case roll == 18:
				strays, link = link, nil
				box.rewind()
			case len(strays) > 0:
				deliver(strays[random.IntN(len(strays))])
			}
		}
	}
}
