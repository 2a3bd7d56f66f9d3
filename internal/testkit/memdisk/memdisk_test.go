package memdisk_test

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/internal/testkit"
	"github.com/sluicemq/sluice/internal/testkit/memdisk"
)

// outcomes lists all that describe sees after many power cuts.
func outcomes(d *memdisk.Disk, mayTear bool, describe func(disk.FS) string) string {
	seen := map[string]bool{}
	for seed := range uint64(500) {
		after := d.Fork()
		after.CutPower(rand.New(rand.NewPCG(seed, 0)), mayTear)
		seen[describe(disk.On(after))] = true
	}
	return strings.Join(slices.Sorted(maps.Keys(seen)), " | ")
}

func TestAPowerCutKeepsWhatWasSyncedAndTearsTheRestBySectors(t *testing.T) {
	d, sectors := memdisk.New(), func(text string) (data []byte) {
		for _, c := range []byte(text) {
			data = append(data, bytes.Repeat([]byte{c}, memdisk.SectorBytes)...)
		}
		return data
	}
	testkit.Must(t, disk.On(d).WriteFile("/f", sectors("abc")))
	f, err := disk.On(d).Edit("/f")
	testkit.Must(t, err)
	_, err = f.WriteAt(sectors("BC"), memdisk.SectorBytes)
	testkit.Must(t, err)
	content := func(files disk.FS) string {
		data, _ := files.ReadFile("/f")
		return string(slices.Compact(data))
	}
	testkit.Equal(t, "with tears", outcomes(d, true, content), "aBC | aBc | abC | abc")
	testkit.Equal(t, "without", outcomes(d, false, content), "abc")
	testkit.Must(t, f.Sync())
	testkit.Equal(t, "once synced", outcomes(d, true, content), "aBC")
}

func TestADirectoryKeepsItsChangesUpToSomePoint(t *testing.T) {
	d := memdisk.New()
	files := disk.On(d)
	testkit.Must(t, files.WriteFile("/a", nil))
	testkit.Must(t, files.Rename("/a", "/b"))
	testkit.Must(t, d.Link("/b", "/c"))
	testkit.Must(t, files.Remove("/b"))
	names := func(files disk.FS) string {
		names, _ := files.List("/")
		return strings.Join(names, "")
	}
	testkit.Equal(t, "names", outcomes(d, true, names), "a | b | bc | c")
	testkit.Must(t, files.Sync("/"))
	testkit.Equal(t, "once synced", outcomes(d, true, names), "c")
}

func TestAForkKeepsHardLinksAndSeesNoLaterWrites(t *testing.T) {
	d := memdisk.New()
	testkit.Must(t, disk.On(d).WriteFile("/a", []byte("old")))
	testkit.Must(t, d.Link("/a", "/b"))
	next := d.Fork()
	d.Spoil("/a", func(data []byte) []byte { return append(data[:0], "new"...) })
	next.Spoil("/a", bytes.ToUpper)
	data, _ := disk.On(next).ReadFile("/b")
	testkit.Equal(t, "the other name", string(data), "OLD")
}

func TestAFullDiskTakesWritesAgainOnceAFileIsRemoved(t *testing.T) {
	d := memdisk.New()
	files := disk.On(d)
	testkit.Must(t, files.WriteFile("/a", []byte("some")))
	d.Fill(0)
	testkit.ErrorIs(t, files.WriteFile("/b", []byte("more")), syscall.ENOSPC)
	testkit.Must(t, files.Remove("/a"))
	testkit.Must(t, files.WriteFile("/b", []byte("more")))
}
