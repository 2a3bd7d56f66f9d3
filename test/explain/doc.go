// Package explain tests `sluice explain` from outside: each cause is really produced, by real
// clients of a real cluster, and must come first in the answer of a node that those clients do
// not use. Made-up evidence is left to the tests of internal/observe/explain, since it cannot show that
// the broker measures what the checks expect.
package explain
