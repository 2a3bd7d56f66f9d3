package raftnet

import (
	"slices"

	"github.com/hashicorp/raft"
)

// PieceBytes is the most data that Raft's codec reads in one allocation. It grows a longer
// field by this much at a time, copying all of it each time, which for 64 MiB is 8 GiB of
// copying. So a longer entry travels as several, all with its index.
const PieceBytes = 256 << 10

// inPieces returns the request as it is to be sent, leaving Raft's own unchanged.
func inPieces(request *raft.AppendEntriesRequest) *raft.AppendEntriesRequest {
	if !slices.ContainsFunc(request.Entries, func(entry *raft.Log) bool { return len(entry.Data) > PieceBytes }) {
		return request
	}
	split := *request
	split.Entries = nil
	for _, entry := range request.Entries {
		if len(entry.Data) == 0 {
			split.Entries = append(split.Entries, entry)
		}
		for data := range slices.Chunk(entry.Data, PieceBytes) {
			piece := *entry
			piece.Data = data
			split.Entries = append(split.Entries, &piece)
		}
	}
	return &split
}

// joinPieces undoes inPieces, in place.
func joinPieces(request *raft.AppendEntriesRequest) {
	whole := request.Entries[:0]
	for rest := request.Entries; len(rest) > 0; {
		entry, count := rest[0], 1
		for count < len(rest) && rest[count].Index == entry.Index {
			count++
		}
		if count > 1 {
			pieces := make([][]byte, count)
			for i := range pieces {
				pieces[i] = rest[i].Data
			}
			entry.Data = slices.Concat(pieces...)
		}
		whole, rest = append(whole, entry), rest[count:]
	}
	clear(request.Entries[len(whole):])
	request.Entries = whole
}
