//go:build faults

package damage

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/internal/replica"
)

// kind is one kind of file, or a whole directory.
type kind struct {
	name string
	// pattern matches its path within a data directory.
	pattern *regexp.Regexp
	// inUse finds the bytes that mean something. It is nil if there are none, so that it can only be deleted.
	inUse func(content []byte) ([]extent, error)
	// freed reports whether a byte is no longer in use, in a file that leaves old copies behind as it changes.
	freed func(content []byte, offset int) bool
	// meaning decodes a file whose encoding has slack. Damage that leaves it as it was need not be reported.
	meaning func(content []byte) string
	// pick chooses among the paths that match, which are sorted. By default it takes the last.
	pick func(paths []string) (string, error)
	// stock brings such a file about, if ordinary messages do not.
	stock func(*rig)
	setup setup
	// unread says why nothing depends on such a file, and remade why a start does not. Damage to any
	// other must be reported.
	unread, remade string
}

const (
	inSnapshot = `snapshots/\d+/files/`
	segments   = `raft/wal/\d+-[0-9a-f]+\.wal`
)

var kinds = []kind{
	{name: "node.json", pattern: whole(`node\.json`), inUse: allBytes},
	{name: "node.copy.json", pattern: whole(`node\.copy\.json`), inUse: allBytes},
	{name: "lock", pattern: whole(`lock`), unread: "it is empty, and made again at each start"},
	{name: "ballast", pattern: whole(`ballast`), unread: "it is empty, and made again at each start"},
	{name: "cluster-secret", pattern: whole(`cluster-secret`), inUse: allBytes, meaning: trimmed, setup: setup{ownSecret: true}},
	{name: "raft.mark", pattern: whole(`raft\.mark`), inUse: allBytes},
	{name: "raft.db", pattern: whole(`raft/raft\.db`), inUse: boltBytes, freed: boltFreed},
	{name: "bolt-log", pattern: whole(`raft/raft\.db`), inUse: boltBytes, freed: boltFreed, meaning: boltEntries, setup: setup{bolt: true}},
	{name: "wal-meta.db", pattern: whole(`raft/wal/wal-meta\.db`), inUse: boltBytes, freed: boltFreed},
	{name: "sealed-segment", pattern: whole(segments), inUse: segmentBytes, pick: lastButOne, stock: (*rig).sealSegment},
	{name: "last-segment", pattern: whole(segments), inUse: segmentBytes},
	{name: "large-entry", pattern: whole(`raft/large/\d+`), inUse: allBytes, pick: highestNumber, stock: (*rig).publishLarge},
	{name: "snapshot-meta.json", pattern: whole(`snapshots/\d+/meta\.json`), inUse: allBytes},
	{name: "snapshot-manifest", pattern: whole(inSnapshot + `MANIFEST-\d+`), inUse: allBytes},
	{name: "snapshot-options", pattern: whole(inSnapshot + `OPTIONS-\d+`), inUse: allBytes},
	{name: "snapshot-format-marker", pattern: whole(inSnapshot + `marker\.format-version\.[\d.]+`)},
	{name: "snapshot-manifest-marker", pattern: whole(inSnapshot + `marker\.manifest\.\d+\.MANIFEST-\d+`)},
	{name: "snapshot-pebble-log", pattern: whole(inSnapshot + `\d+\.log`)},
	{name: "snapshot-table", pattern: whole(inSnapshot + `\d+\.sst`), inUse: allBytes, pick: liveTable},
	{name: "state-manifest", pattern: whole(`state/MANIFEST-\d+`), inUse: allBytes},
	{name: "state-options", pattern: whole(`state/OPTIONS-\d+`), inUse: allBytes, remade: "Pebble takes no setting from it, and writes another as it opens"},
	{name: "state-format-marker", pattern: whole(`state/marker\.format-version\.[\d.]+`)},
	{name: "state-manifest-marker", pattern: whole(`state/marker\.manifest\.\d+\.MANIFEST-\d+`)},
	{name: "state-pebble-log", pattern: whole(`state/\d+\.log`), remade: "it is empty, and Pebble starts another as it opens"},
	{name: "state-lock", pattern: whole(`state/LOCK`), unread: "it is empty, and made again at each start"},
	{name: "state-table", pattern: whole(`state/\d+\.sst`), inUse: allBytes, pick: liveTable},
	{name: "raft-directory", pattern: whole(datadir.Log)},
	{name: "snapshots-directory", pattern: whole(datadir.Snapshots)},
	{name: "state-directory", pattern: whole(datadir.State)},
}

func whole(pattern string) *regexp.Regexp { return regexp.MustCompile("^" + pattern + "$") }

func kindNamed(name string) kind {
	return kinds[slices.IndexFunc(kinds, func(k kind) bool { return k.name == name })]
}

// find returns the path of a file of this kind in a data directory.
func (k kind) find(dir string) (string, error) {
	paths := slices.DeleteFunc(matching(dir, k.pattern), inUnfinishedSnapshot)
	switch {
	case len(paths) == 0:
		return "", fmt.Errorf("%s holds no %s", dir, k.name)
	case k.pick != nil:
		return k.pick(paths)
	}
	return paths[len(paths)-1], nil
}

// inUnfinishedSnapshot is true of the files of a snapshot that a node was taking or removing as it
// was stopped. Nothing depends on them.
func inUnfinishedSnapshot(path string) bool {
	files := filepath.Dir(path)
	_, err := os.Stat(filepath.Join(files, "../meta.json"))
	return filepath.Base(files) == "files" && err != nil
}

func matching(dir string, pattern *regexp.Regexp) (paths []string) {
	walk(dir, func(name string, _ fs.DirEntry) {
		if pattern.MatchString(name) {
			paths = append(paths, filepath.Join(dir, name))
		}
	})
	return paths
}

// walk skips what a running node removes meanwhile.
func walk(dir string, visit func(name string, entry fs.DirEntry)) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil {
			visit(name, entry)
		}
		return nil
	})
}

func lastButOne(paths []string) (string, error) {
	if len(paths) < 2 {
		return "", fmt.Errorf("%v is the only segment", paths)
	}
	return paths[len(paths)-2], nil
}

func highestNumber(paths []string) (string, error) {
	return slices.MaxFunc(paths, func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }), nil
}

// liveTable takes the newest table that the state lists, and so none that a compaction has left behind.
func liveTable(paths []string) (string, error) {
	dir := filepath.Dir(paths[len(paths)-1])
	names, err := replica.Examiner{}.Files(dir)
	if err != nil {
		return "", err
	}
	for _, name := range slices.Backward(names) {
		if filepath.Ext(name) == ".sst" {
			return filepath.Join(dir, name), nil
		}
	}
	return "", fmt.Errorf("%s lists no table", dir)
}

// strangers lists the files in a data directory that are of no kind. There is room for one set-aside
// copy, with the draft of any file that was being written when the node was killed.
func strangers(dir string) (names []string) {
	walk(dir, func(name string, entry fs.DirEntry) {
		within, aside := strings.CutPrefix(name, datadir.SetAside+"/")
		if entry.IsDir() || aside && strings.HasPrefix(entry.Name(), ".draft-") {
			return
		}
		if !slices.ContainsFunc(kinds, func(k kind) bool { return k.pattern.MatchString(within) }) {
			names = append(names, name)
		}
	})
	return names
}
