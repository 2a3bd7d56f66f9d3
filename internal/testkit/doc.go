// Package testkit has what tests of any package share: checks that end a test, waits with a
// bound, and the choice between real and fake time.
//
// It imports nothing of Sluice's, so that every package's tests may use it. Fixtures that need a
// cluster are in package fixture, and real processes in test/proc. An assertion library was turned
// down: most checks read better as an if statement that says what was wrong.
package testkit
