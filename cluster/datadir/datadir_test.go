package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluicemq/sluice/cluster/disk"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// used returns the path of a closed directory with an identity and some data.
func used(t *testing.T) (path, id string) {
	path = t.TempDir()
	d, err := Open(disk.FS{}, path)
	must(t, err)
	must(t, d.Update(func(i *Identity) { i.Cluster, i.Admitted, i.Peers = "c", true, []string{"127.0.0.1:7403"} }))
	for _, name := range data {
		must(t, os.WriteFile(d.Path(name), []byte("old"), 0o600))
	}
	must(t, d.Close())
	return path, d.Identity().ID
}

func TestEveryFlippedBitInEitherCopyOfTheIdentityIsNoticedAndOutlived(t *testing.T) {
	path, id := used(t)
	for _, name := range []string{identityFile, identityCopyFile} {
		file := filepath.Join(path, name)
		sound, err := os.ReadFile(file)
		must(t, err)
		for bit := range 8 * len(sound) {
			flipped := []byte(string(sound))
			flipped[bit/8] ^= 1 << (bit % 8)
			must(t, os.WriteFile(file, flipped, 0o600))
			d, err := Open(disk.FS{}, path)
			must(t, err)
			if got := d.Identity(); got.ID != id || !got.Admitted || got.Cluster != "c" || !errors.Is(d.Verify(), ErrDamaged) {
				t.Fatalf("%s gave %+v, and %v", flipped, got, d.Verify())
			}
			must(t, d.Close())
		}
		must(t, os.WriteFile(file, sound, 0o600))
	}
}

func TestOfTwoSoundCopiesTheNewerCountsAndAStrangerIsNotBelieved(t *testing.T) {
	for _, name := range []string{identityFile, identityCopyFile} {
		path, _ := used(t)
		stale, err := os.ReadFile(filepath.Join(path, name))
		must(t, err)
		d, err := Open(disk.FS{}, path)
		must(t, err)
		for range 2 {
			must(t, d.Update(func(i *Identity) { i.Boots++ }))
		}
		must(t, errors.Join(d.Close(), disk.FS{}.WriteFile(d.Path(name), stale)))
		d, err = Open(disk.FS{}, path)
		must(t, err)
		if d.Identity().Boots != 2 || !errors.Is(d.Verify(), ErrDamaged) {
			t.Errorf("a stale %s gave %+v, and %v", name, d.Identity(), d.Verify())
		}
		must(t, d.Close())

		other, _ := used(t)
		must(t, disk.FS{}.WriteFile(filepath.Join(other, name), stale))
		d, err = Open(disk.FS{}, other)
		must(t, err)
		if !errors.Is(d.Lost(), ErrDamaged) {
			t.Errorf("another node's %s gave %+v", name, d.Identity())
		}
		must(t, d.Close())
	}
}

func TestAnEmptyDirectoryInPlaceOfAFileIsReplaced(t *testing.T) {
	for _, name := range []string{identityFile, identityCopyFile, lockFile} {
		path, id := used(t)
		must(t, errors.Join(os.Remove(filepath.Join(path, name)), os.Mkdir(filepath.Join(path, name), 0o700)))
		d, err := Open(disk.FS{}, path)
		must(t, err)
		must(t, d.Update(func(*Identity) {}))
		if d.Identity().ID != id || d.Verify() != nil {
			t.Errorf("with %s: %+v, and %v", name, d.Identity(), d.Verify())
		}
		must(t, d.Close())
	}
}

func TestDataWithoutAnIdentityIsNotTakenForANewNode(t *testing.T) {
	path, _ := used(t)
	must(t, errors.Join(os.Remove(filepath.Join(path, identityFile)), os.Remove(filepath.Join(path, identityCopyFile))))
	d, err := Open(disk.FS{}, path)
	must(t, err)
	defer d.Close()
	if !errors.Is(d.Lost(), ErrDamaged) {
		t.Errorf("got %v", d.Lost())
	}
}

func TestARenewalThatIsCutShortIsFinishedAtTheNextStart(t *testing.T) {
	for moved := range len(data) + 1 {
		path, _ := used(t)
		d, err := Open(disk.FS{}, path)
		must(t, err)
		must(t, errors.Join(os.Mkdir(d.Path(SetAside), 0o700), os.Mkdir(d.Path(Staged), 0o700)))
		must(t, os.WriteFile(filepath.Join(d.Path(Staged), Log), []byte("new"), 0o600))
		must(t, d.Update(func(i *Identity) { *i = Identity{ID: "new", Renewal: movingOut} }))
		for _, name := range data[:moved] {
			must(t, os.Rename(d.Path(name), filepath.Join(d.Path(SetAside), name)))
		}
		must(t, d.Close())

		d, err = Open(disk.FS{}, path)
		must(t, err)
		aside, _ := os.ReadDir(d.Path(SetAside))
		log, _ := os.ReadFile(d.Path(Log))
		if len(aside) != len(data) || string(log) != "new" || holdsAny(disk.FS{}, path, State, Staged) || d.Identity().Renewal != "" {
			t.Errorf("with %d moved: %d are aside, the log is %q, and the identity %+v", moved, len(aside), log, d.Identity())
		}
		must(t, d.Close())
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
