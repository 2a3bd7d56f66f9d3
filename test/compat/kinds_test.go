package compat

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/raftlog"
	"github.com/sluicemq/sluice/fsm"
	"github.com/sluicemq/sluice/fsm/store"
	"github.com/sluicemq/sluice/internal/codec"
	"github.com/sluicemq/sluice/internal/testkit"
)

// The classes in a release's list of kinds.
const (
	tableClass     = "table"
	timerClass     = "timer"
	choreClass     = "chore"
	commandClass   = "command"
	logRecordClass = "log-record"
	frameClass     = "frame"
)

func TestTheFixturesHoldEveryKindOfTheirRelease(t *testing.T) { eachRelease(t, checkKinds) }

func checkKinds(t *testing.T, release string) {
	listed, err := os.ReadFile(filepath.Join(release, kindsFile))
	testkit.Must(t, err)
	require := func(where string, found kinds, classes ...string) {
		for line := range strings.Lines(string(listed)) {
			if fields := strings.Fields(line); slices.Contains(classes, fields[0]) && !found[kind{fields[0], fields[1]}] {
				t.Errorf("%s lacks %s", where, strings.TrimSpace(line))
			}
		}
	}
	unpacked := func(file string) string {
		dir := t.TempDir()
		unpack(t, filepath.Join(release, file), dir)
		return dir
	}

	restored, err := filepath.Glob(filepath.Join(unpacked(backupFile), "snapshots/*/files"))
	if err != nil || len(restored) != 1 {
		t.Fatalf("the restored snapshots are %v: %v", restored, err)
	}
	require(backupFile, kindsInState(t, restored[0]), tableClass, timerClass, choreClass)
	for _, logStore := range logStores {
		settled, replayed := unpacked(settledFile(logStore)), kinds{}
		require(settledFile(logStore), kindsInState(t, filepath.Join(settled, "state")), tableClass, timerClass, choreClass)
		replayed.addLogTail(t, settled, logStore)
		replayed.addLogTail(t, unpacked(youngFile(logStore)), logStore)
		if hasRevived(release, logStore) {
			replayed.addLogTail(t, unpacked(revivedFile(logStore)), logStore)
		}
		require("the log that is replayed from "+logStore, replayed, commandClass, logRecordClass)
	}
	spoken := kinds{}
	for _, line := range readConversation(t, filepath.Join(release, conversationFile)) {
		spoken[kind{frameClass, decode(t, line.raw).text("op")}] = true
	}
	require(conversationFile, spoken, frameClass)
}

// hasRevived is false for a release whose recovery logged nothing.
func hasRevived(release, logStore string) bool {
	_, err := os.Stat(filepath.Join(release, revivedFile(logStore)))
	return err == nil
}

type kind struct{ class, code string }

type kinds map[kind]bool

func (k kinds) add(class string, code byte) { k[kind{class, fmt.Sprint(code)}] = true }

// kindsInState reads Pebble itself: a key starts with its table, and a value with its version.
func kindsInState(t *testing.T, dir string) kinds {
	const choreTable, timerTable = 'n', 'q'
	db, err := pebble.Open(dir, &pebble.Options{ReadOnly: true, Logger: quietLogger{pebble.DefaultLogger}})
	testkit.Must(t, err)
	records, err := db.NewIter(nil)
	testkit.Must(t, err)
	found := kinds{}
	for records.First(); records.Valid(); records.Next() {
		found.add(tableClass, records.Key()[0])
		switch records.Key()[0] {
		case choreTable:
			found.add(choreClass, records.Value()[1])
		case timerTable:
			found.add(timerClass, records.Value()[1])
		}
	}
	testkit.Must(t, errors.Join(records.Close(), db.Close()))
	return found
}

type quietLogger struct{ pebble.Logger }

func (quietLogger) Infof(string, ...any) {}

func withMachine(t *testing.T, dir string, use func(*fsm.Machine)) {
	disk, err := store.Open(vfs.Default, dir, slog.New(slog.DiscardHandler), store.Alarms{Halt: func(err error) { panic(err) }})
	testkit.Must(t, err)
	m, err := fsm.Open(disk)
	testkit.Must(t, err)
	use(m)
	testkit.Must(t, disk.Close())
}

// addLogTail counts only the entries that the state lacks, since no node decodes the others.
func (k kinds) addLogTail(t *testing.T, dir, logStore string) {
	var applied uint64
	withMachine(t, filepath.Join(dir, "state"), func(m *fsm.Machine) { applied = m.View().Applied().Index })
	log, err := raftlog.Open(raftlog.Config{Dir: filepath.Join(dir, "raft"), Kind: logStore, Failed: func(error) {}, Logger: hclog.NewNullLogger()})
	testkit.Must(t, err)
	defer log.Close()
	last, err := log.LastIndex()
	testkit.Must(t, err)
	for index := applied + 1; index <= last; index++ {
		var entry raft.Log
		if testkit.Must(t, log.GetLog(index, &entry)); entry.Type == raft.LogCommand {
			k.addEntry(entry.Data)
		}
	}
}

// addEntry reads format 1, which cluster/internal/ledger describes.
func (k kinds) addEntry(entry []byte) {
	const entryHeader, recordHeader, batchHeader, batch = 9, 5, 20, 1
	for rest := entry[entryHeader:]; len(rest) > 0; {
		record := rest[:recordHeader+binary.BigEndian.Uint32(rest[1:])]
		rest = rest[len(record):]
		if k.add(logRecordClass, record[0]); record[0] != batch {
			continue
		}
		for commands := record[recordHeader+batchHeader:]; len(commands) > 0; {
			length, width := binary.Uvarint(commands)
			k.addCommand(commands[width : width+int(length)])
			commands = commands[width+int(length):]
		}
	}
}

// addCommand also counts the one that an audited command holds.
func (k kinds) addCommand(data []byte) {
	const hasLevel = 0x80
	k.add(commandClass, data[0]&^hasLevel)
	command, _ := fsm.ReadCommand(data) // the replay finds one that cannot be read
	if held := fsm.Unwrap(command); held != command {
		inner, _ := fsm.AppendCommand(new(codec.Coder), nil, 1, held)
		k.addCommand(inner)
	}
}
