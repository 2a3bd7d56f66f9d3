// Package datadir owns a node's data directory: its lock, its format, the identity that is
// born with it, its secret, and setting it aside. What lies in the subdirectories belongs to other packages.
//
// A node's id is not its name. A wiped node that came back under its old id would have
// forgotten its vote and the entries it acknowledged, so the id dies with the data.
package datadir
