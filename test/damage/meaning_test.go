//go:build faults

package damage

import (
	"crypto/sha256"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

func trimmed(content []byte) string { return strings.TrimSpace(string(content)) }

// boltEntries sums the entries of a Bolt log. They are stored with the names of their fields, and a
// field whose name is damaged reads as zero, which it may have been.
func boltEntries(content []byte) string {
	sum := sha256.New()
	err := withCopy(content, func(path string) (err error) {
		defer debug.SetPanicOnFault(debug.SetPanicOnFault(true)) // a damaged page may lead outside the map
		defer func() {
			if cause := recover(); cause != nil { // Bolt trusts its pages
				err = fmt.Errorf("%v", cause)
			}
		}()
		store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: true}})
		if err != nil {
			return err
		}
		defer store.Close()
		index, err := store.FirstIndex()
		for ; err == nil; index++ {
			var entry raft.Log
			err = store.GetLog(index, &entry)
			fmt.Fprintf(sum, "%d %d %d %x %x\n", entry.Index, entry.Term, entry.Type, sha256.Sum256(entry.Data), entry.Extensions)
		}
		return err
	})
	return fmt.Sprintf("%x %v", sum.Sum(nil), err)
}
