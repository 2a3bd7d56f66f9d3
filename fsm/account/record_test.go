package account

import (
	"testing"

	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/codec/codectest"
)

func FuzzARecordThatWasReadCanBeWrittenAndReadAgain(f *testing.F) {
	records := []func() codec.Record{codectest.Blank[tally], codectest.Blank[waitlist], codectest.Blank[permit], codectest.Blank[counter], codectest.Blank[granted]}
	for i, record := range records {
		f.Add(byte(i), codectest.Encode(record()))
	}
	f.Fuzz(func(t *testing.T, i byte, data []byte) { codectest.ExpectStable(t, data, records[int(i)%len(records)]) })
}
