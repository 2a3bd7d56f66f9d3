package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// keptManifests is how many Pebble keeps besides the current one. It allows no fewer.
	keptManifests = 1
	// paddingPrefix begins keys that are only ever deleted. Each gets a table of its own; see splitFiles.
	paddingPrefix Prefix = 0x02
	// maxPadding bounds the tables of one flush, which the write-backs' own may have to wait for.
	maxPadding = 32
)

// padManifest brings the next manifest nearer, by making tiny tables and dropping them. Pebble starts one
// when the last is over manifestBytes and has seen more tables come and go than there are. The only
// other way is to open the state again, and Apply would have to wait for that.
func (d *Disk) padManifest(ctx context.Context) error {
	tables, err := d.Tables()
	if err != nil {
		return err
	}
	count := min(len(tables)/2+2, maxPadding)
	batch, key := d.db.NewBatch(), make([]byte, manifestBytes/count/2) // a table is listed with two keys
	for i := range count {
		key[0], key[1] = byte(paddingPrefix), byte(i)
		err = errors.Join(err, batch.Delete(key, nil))
	}
	if err := errors.Join(err, d.commit(batch)); err != nil {
		return err
	}
	return d.db.Compact(ctx, []byte{byte(paddingPrefix)}, []byte{byte(paddingPrefix) + 1}, false)
}

func (d *Disk) currentManifest() (string, error) {
	found, err := pebble.Peek(d.dir, d.fs)
	if err != nil {
		return "", err
	}
	if !found.Exists {
		return "", fmt.Errorf("%s names no manifest", d.dir)
	}
	return found.ManifestFilename, nil
}

// staleFiles names the tables that are not in use, which may also be ones that are being written, and
// the manifests that Pebble does not keep.
func (d *Disk) staleFiles() (stale []string, _ error) {
	names, err := d.fs.List(d.dir)
	if err != nil {
		return nil, err
	}
	tables, err := d.Tables()
	slices.SortFunc(names, newestFirst)
	manifests := 0
	for _, name := range names {
		if strings.HasPrefix(name, "MANIFEST-") {
			if manifests++; manifests > 1+keptManifests {
				stale = append(stale, name)
			}
		} else if _, live := slices.BinarySearch(tables, name); IsTable(name) && !live {
			stale = append(stale, name)
		}
	}
	return stale, err
}
