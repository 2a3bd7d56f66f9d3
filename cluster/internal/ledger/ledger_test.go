package ledger

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func batchRecord(from Incarnation, sequence uint64, commands ...string) []byte {
	record := make([]byte, BatchHeaderBytes)
	for _, command := range commands {
		record = append(binary.AppendUvarint(record, uint64(len(command))), command...)
	}
	PutBatchHeader(record, from, sequence, uint32(len(commands)))
	return record
}

func TestTheLedgerDropsResentEarlyAndFencedBatches(t *testing.T) {
	var l Ledger
	for _, step := range []struct {
		what    string
		records [][]byte
		want    string
	}{
		{"two nodes begin", [][]byte{BeginRecord("a", 1, 0), BeginRecord("b", 1, 0)}, ""},
		{"in order", [][]byte{batchRecord(1, 1, "x", "y"), batchRecord(2, 1, "p")}, "1:[x y] 2:[p]"},
		{"a resend, and one after a gap", [][]byte{batchRecord(1, 1, "x", "y"), batchRecord(1, 3, "late")}, ""},
		{"the gap is filled", [][]byte{batchRecord(1, 2, "z"), batchRecord(1, 3, "late")}, "1:[z] 1:[late]"},
		{"a resent beginning", [][]byte{BeginRecord("a", 1, 0)}, ""},
		{"a restart fences its whole entry", [][]byte{batchRecord(1, 4, "lost"), BeginRecord("a", 2, 0)}, "end 1"},
		{"a late copy of the old beginning", [][]byte{BeginRecord("a", 1, 0), batchRecord(3, 1, "new")}, "3:[new]"},
		{"an end, twice", [][]byte{EndRecord(2), EndRecord(2), batchRecord(2, 2, "lost")}, "end 2"},
		{"a removal", [][]byte{ForgetRecord("a")}, "end 3"},
		{"numbers are not reused", [][]byte{BeginRecord("c", 1, 0), batchRecord(4, 1, "q")}, "4:[q]"},
	} {
		entry, err := l.Admit(slices.Concat(step.records...))
		var seen []string
		for _, ended := range entry.Ended {
			seen = append(seen, fmt.Sprint("end ", ended))
		}
		for _, batch := range entry.Batches {
			seen = append(seen, fmt.Sprintf("%d:%s", batch.From, batch.Commands))
		}
		if got := strings.Join(seen, " "); err != nil || got != step.want {
			t.Errorf("%s: got %q (%v), want %q", step.what, got, err, step.want)
		}
		if l, err = Decode(l.Encode()); err != nil { // as if restarted at every step
			t.Fatal(err)
		}
	}
}

func TestUnknownFormatsAskForANewerBuild(t *testing.T) {
	_, _, entryErr := SplitEntry([]byte{entryFormat + 1, 0, 0, 0, 0, 0, 0, 0, 0})
	_, recordErr := new(Ledger).Admit(newRecord(200, nil))
	_, ledgerErr := Decode([]byte{ledgerFormat + 1})
	for _, err := range []error{entryErr, recordErr, ledgerErr} {
		if err == nil || !strings.Contains(err.Error(), "newer Sluice") {
			t.Errorf("got %v", err)
		}
	}
}

func FuzzLedger(f *testing.F) {
	seeded := Ledger{last: 1, nodes: []Node{{ID: "a", Attempt: 1, Incarnation: 1}}}
	f.Add(seeded.Encode(), slices.Concat(batchRecord(1, 1, "x", ""), BeginRecord("b", 1, 2), EndRecord(2)))
	f.Add([]byte{ledgerFormat}, batchRecord(1, 1, "x")[:20])
	f.Fuzz(func(t *testing.T, stored, records []byte) {
		l, err := Decode(stored)
		if err != nil {
			return
		}
		if _, err := l.Admit(records); err != nil {
			return
		}
		if again, err := Decode(l.Encode()); err != nil || !slices.Equal(again.nodes, l.nodes) {
			t.Errorf("%+v was stored as %+v (%v)", l, again, err)
		}
	})
}
