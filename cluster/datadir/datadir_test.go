package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/sluicemq/sluice/cluster/disk"
	"github.com/sluicemq/sluice/internal/testkit"
)

// used returns the path of a closed directory with an identity and some data.
func used(t *testing.T, files disk.FS) (path, id string) {
	path = t.TempDir()
	d, err := Open(files, path)
	testkit.Must(t, err)
	testkit.Must(t, d.Update(func(i *Identity) { i.Cluster, i.Admitted, i.Peers = "c", true, []string{"127.0.0.1:7403"} }))
	for _, name := range data {
		testkit.Must(t, files.WriteFile(d.Path(name), []byte("old")))
	}
	testkit.Must(t, d.Close())
	return path, d.Identity().ID
}

func TestEveryFlippedBitInEitherCopyOfTheIdentityIsNoticedAndOutlived(t *testing.T) {
	files := disk.On(vfs.NewMem())
	path, id := used(t, files)
	for _, name := range []string{identityFile, identityCopyFile} {
		file := filepath.Join(path, name)
		sound, err := files.ReadFile(file)
		testkit.Must(t, err)
		for bit := range 8 * len(sound) {
			flipped := []byte(string(sound))
			flipped[bit/8] ^= 1 << (bit % 8)
			testkit.Must(t, files.WriteFile(file, flipped))
			d, err := Open(files, path)
			testkit.Must(t, err)
			if got := d.Identity(); got.ID != id || !got.Admitted || got.Cluster != "c" || !errors.Is(d.Verify(), ErrDamaged) {
				t.Fatalf("%s gave %+v, and %v", flipped, got, d.Verify())
			}
			testkit.Must(t, d.Close())
		}
		testkit.Must(t, files.WriteFile(file, sound))
	}
}

func TestOfTwoSoundCopiesTheNewerCountsAndAStrangerIsNotBelieved(t *testing.T) {
	for _, name := range []string{identityFile, identityCopyFile} {
		path, _ := used(t, disk.FS{})
		stale, err := os.ReadFile(filepath.Join(path, name))
		testkit.Must(t, err)
		d, err := Open(disk.FS{}, path)
		testkit.Must(t, err)
		for range 2 {
			testkit.Must(t, d.Update(func(i *Identity) { i.Boots++ }))
		}
		testkit.Must(t, errors.Join(d.Close(), disk.FS{}.WriteFile(d.Path(name), stale)))
		d, err = Open(disk.FS{}, path)
		testkit.Must(t, err)
		if d.Identity().Boots != 2 || !errors.Is(d.Verify(), ErrDamaged) {
			t.Errorf("a stale %s gave %+v, and %v", name, d.Identity(), d.Verify())
		}
		testkit.Must(t, d.Close())

		other, _ := used(t, disk.FS{})
		testkit.Must(t, disk.FS{}.WriteFile(filepath.Join(other, name), stale))
		d, err = Open(disk.FS{}, other)
		testkit.Must(t, err)
		if !errors.Is(d.Lost(), ErrDamaged) {
			t.Errorf("another node's %s gave %+v", name, d.Identity())
		}
		testkit.Must(t, d.Close())
	}
}

func TestAnEmptyDirectoryInPlaceOfAFileIsReplaced(t *testing.T) {
	for _, name := range []string{identityFile, identityCopyFile, lockFile} {
		path, id := used(t, disk.FS{})
		testkit.Must(t, errors.Join(os.Remove(filepath.Join(path, name)), os.Mkdir(filepath.Join(path, name), 0o700)))
		d, err := Open(disk.FS{}, path)
		testkit.Must(t, err)
		testkit.Must(t, d.Update(func(*Identity) {}))
		if d.Identity().ID != id || d.Verify() != nil {
			t.Errorf("with %s: %+v, and %v", name, d.Identity(), d.Verify())
		}
		testkit.Must(t, d.Close())
	}
}

func TestDataWithoutAnIdentityIsNotTakenForANewNode(t *testing.T) {
	path, _ := used(t, disk.FS{})
	testkit.Must(t, errors.Join(os.Remove(filepath.Join(path, identityFile)), os.Remove(filepath.Join(path, identityCopyFile))))
	d, err := Open(disk.FS{}, path)
	testkit.Must(t, err)
	defer d.Close()
	if !errors.Is(d.Lost(), ErrDamaged) {
		t.Errorf("got %v", d.Lost())
	}
}

func TestARenewalThatIsCutShortIsFinishedAtTheNextStart(t *testing.T) {
	for moved := range len(data) + 1 {
		path, _ := used(t, disk.FS{})
		d, err := Open(disk.FS{}, path)
		testkit.Must(t, err)
		testkit.Must(t, errors.Join(os.Mkdir(d.Path(SetAside), 0o700), os.Mkdir(d.Path(Staged), 0o700)))
		testkit.Must(t, os.WriteFile(filepath.Join(d.Path(Staged), Log), []byte("new"), 0o600))
		testkit.Must(t, d.Update(func(i *Identity) { *i = Identity{ID: "new", Renewal: movingOut} }))
		for _, name := range data[:moved] {
			testkit.Must(t, os.Rename(d.Path(name), filepath.Join(d.Path(SetAside), name)))
		}
		testkit.Must(t, d.Close())

		d, err = Open(disk.FS{}, path)
		testkit.Must(t, err)
		aside, _ := os.ReadDir(d.Path(SetAside))
		log, _ := os.ReadFile(d.Path(Log))
		if len(aside) != len(data) || string(log) != "new" || holdsAny(disk.FS{}, path, State, Staged) || d.Identity().Renewal != "" {
			t.Errorf("with %d moved: %d are aside, the log is %q, and the identity %+v", moved, len(aside), log, d.Identity())
		}
		testkit.Must(t, d.Close())
	}
}

func TestAFullOrForbiddenDiskIsNotTakenForDamage(t *testing.T) {
	for cause, advice := range map[error]string{syscall.ENOSPC: "free space", syscall.EROFS: "write the data directory", syscall.EMFILE: "allow the process"} {
		err := Blame(fmt.Errorf("writing: %w", Blame(cause)))
		if errors.Is(err, ErrDamaged) || strings.Count(err.Error(), advice) != 1 {
			t.Errorf("%v gave %v", cause, err)
		}
	}
	if err := Blame(syscall.EIO); !errors.Is(err, ErrDamaged) {
		t.Errorf("an I/O error gave %v", err)
	}
}
