package repair

import (
	"errors"
	"path/filepath"

	"github.com/sluicemq/sluice/cluster/datadir"
	"github.com/sluicemq/sluice/cluster/internal/snapshot"
)

// EraseSpares deletes the copies of the replica that may hold what was purged up to an entry. The node
// must be sound. It keeps set-aside files that may be the only copy of something, and returns their path.
func (s *Storage) EraseSpares(through uint64) (kept string, _ error) {
	c := s.config
	files, aside := c.Dir.Files(), c.Dir.Path(datadir.SetAside)
	if err := files.RemoveAll(c.Dir.Path(datadir.Staged)); err != nil || !files.Exists(aside) { // left by a recovery that failed
		return "", err
	}
	old, err := snapshot.Open(snapshot.Config{Files: files, Dir: filepath.Join(aside, datadir.Snapshots)})
	switch {
	case err == nil && old.Newest().Erased >= through:
		return "", nil
	case !c.Dir.Identity().AsideIsSpare:
		return aside, nil
	}
	c.Logger.Info("deleting the files that were set aside, as they may hold purged messages", "path", aside)
	return "", errors.Join(files.RemoveAll(aside), files.Sync(c.Dir.String()))
}
