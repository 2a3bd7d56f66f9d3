//go:build mount && linux

package flow

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluicemq/sluice/client"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/clustertest"
	"github.com/sluicemq/sluice/sluicetest"
)

// onSmallDisk starts a node on a file system of its own, whose directory it also returns.
func onSmallDisk(t *testing.T) (fixture, string) {
	disk := testkit.SmallDisk(t, 512*mib)
	t.Setenv("TMPDIR", disk)
	return clustertest.New(t, sluicetest.New(t, sluicetest.Nodes(1))), disk
}

// untilRefused publishes until there is no room, and returns how many were stored and the refusal.
func untilRefused(f fixture, size int) (stored int, refusal error) {
	for ; ; stored++ {
		if err := try(f, size, client.FailWhenFull()); err != nil {
			return stored, err
		}
	}
}

func untilAccepted(f fixture) {
	testkit.AwaitEqual(f, "being refused", false, func() bool { return errors.Is(try(f, kib), client.ErrFull) })
}

func TestTheDefaultStoreFillsBeforeTheDiskDoes(t *testing.T) {
	f, _ := onSmallDisk(t)
	_, refusal := untilRefused(f, 256*kib)
	f.Refused(refusal, "store_full", "store")
}

func TestANearlyFullDiskRefusesPublishesAndLetsConsumersFreeIt(t *testing.T) {
	f, _ := onSmallDisk(t)
	f.Set(`usage: {store: 10GiB}`)
	stored, refusal := untilRefused(f, 256*kib)
	f.Refused(refusal, "disk_full", "disk")
	f.Drain(stored)
	untilAccepted(f)
}

func TestADiskFilledBySomethingElseIsNoticed(t *testing.T) {
	f, disk := onSmallDisk(t)
	f.Number(1000)
	u, intruder := f.Usage(), filepath.Join(disk, "intruder")
	f.Must(os.WriteFile(intruder, make([]byte, u.Disk.Free-u.Disk.Reserve*3/4), 0o600))
	testkit.AwaitEqual(f, "being warned", true, func() bool { return strings.Contains(strings.Join(f.Usage().Warnings, ""), "nearly full") })
	f.Refused(try(f, kib), "disk_full", "disk")
	f.Drain(1000)

	f.Must(os.Remove(intruder))
	untilAccepted(f)
}
