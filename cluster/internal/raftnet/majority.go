package raftnet

import "github.com/hashicorp/raft"

// commitOnArrival lets a follower apply entries as soon as it has stored them, where that
// makes a majority. It saves the follower a round trip, and both ends the commit notice.
//
// Raft commits an entry once a majority has stored it in the entry's own term, whether or not
// the leader has heard. A leader sends only what it has synced, so among at most three voters
// the second copy decides.
func (t *Transport) commitOnArrival(id raft.ServerID, request *raft.AppendEntriesRequest) {
	if len(request.Entries) == 0 {
		return
	}
	// Raft adopts a configuration after it starts to send it, but before it logs the next
	// command. So one that is read now, while we still lead, is no older than the command.
	last := request.Entries[len(request.Entries)-1]
	if last.Type == raft.LogCommand && last.Term == request.Term && t.makesMajorityWith(id) && t.leads(request.Term) {
		request.LeaderCommitIndex = last.Index
	}
}

func (t *Transport) makesMajorityWith(id raft.ServerID) bool {
	voters, copies := 0, 0
	for _, server := range t.raft.GetConfiguration().Configuration().Servers {
		if server.Suffrage != raft.Voter {
			continue
		}
		if voters++; server.ID == id || server.Address == t.config.Address {
			copies++
		}
	}
	return copies > voters/2
}
