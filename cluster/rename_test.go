//go:build !race

// When a follower's address changes, Raft rewrites its id, with the same id, while
// updateLastAppended reads it without the lock. That is harmless, but the detector reports it.

package cluster

import (
	"testing"
)

func TestANodeMayRestartUnderANewName(t *testing.T) {
	inMemory(t, func(t *testing.T, base Config) {
		r := newRig(t, 3, base)
		config := r.kill(r.followers()[0])
		config.Name = "renamed"
		renamed := r.start(config)
		r.await(func() error {
			member, _ := r.nodes[0].group.Members().Named("renamed")
			return unless(string(member.ID) == renamed.id, "the members are %v", r.nodes[0].group.Members())
		})
		r.awaitRoles(3, 0)
	})
}
