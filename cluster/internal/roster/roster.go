// Package roster answers questions about a list of Raft servers.
//
// Where a list comes from, and changing it, it leaves to others. A member type of our own was
// turned down, as every list would be converted on its way from Raft and back.
package roster

import (
	"slices"

	"github.com/hashicorp/raft"

	"github.com/sluicemq/sluice/cluster/internal/raftnet"
)

// Roster is a list of nodes. It may be shared, so no method changes it.
type Roster []raft.Server

// Server describes a node to Raft.
func Server(id, name string, suffrage raft.ServerSuffrage) raft.Server {
	return raft.Server{ID: raft.ServerID(id), Address: raftnet.Address(id, name), Suffrage: suffrage}
}

// Name is what people call a node.
func Name(server raft.Server) string { return raftnet.Name(server.Address) }

// Quorum is the size of a majority.
func Quorum(voters int) int { return voters/2 + 1 }

// First returns the first node that is wanted.
func (r Roster) First(wanted func(raft.Server) bool) (raft.Server, bool) {
	if i := slices.IndexFunc(r, wanted); i >= 0 {
		return r[i], true
	}
	return raft.Server{}, false
}

// Find looks a node up by id.
func (r Roster) Find(id string) (raft.Server, bool) {
	return r.First(func(s raft.Server) bool { return string(s.ID) == id })
}

// Has reports whether the node with an id is listed.
func (r Roster) Has(id string) bool {
	_, found := r.Find(id)
	return found
}

// Named looks a node up by name.
func (r Roster) Named(name string) (raft.Server, bool) {
	return r.First(func(s raft.Server) bool { return Name(s) == name })
}

// Where returns a new list of the nodes that are wanted.
func (r Roster) Where(wanted func(raft.Server) bool) Roster {
	return slices.DeleteFunc(slices.Clone(r), func(s raft.Server) bool { return !wanted(s) })
}

// Voters leaves out the nodes that have no vote.
func (r Roster) Voters() Roster {
	return r.Where(func(s raft.Server) bool { return s.Suffrage == raft.Voter })
}

// Without leaves out the nodes with the given ids.
func (r Roster) Without(ids ...string) Roster {
	return r.Where(func(s raft.Server) bool { return !slices.Contains(ids, string(s.ID)) })
}
