// Package surface lists the names on which users' scripts and dashboards rely: commands, flags,
// SLUICE_ variables, policy keys, error codes, metrics, and HTTP routes with their parameters and
// JSON keys. Its test requires that today's build has all that testdata/released.txt lists.
// test/upgrade writes that file from the last release, and checks that nobody has edited it.
//
// It learns the names as a user would, from help pages, the manual and a running node, so the
// same code reads both releases. Importing the server's own tables was turned down: they move
// between releases. The Go API is left to apidiff, in test/upgrade.
package surface
