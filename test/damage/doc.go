// Package damage damages each kind of file in a data directory, in each way and in each situation,
// and checks that a cluster of real processes loses nothing, says what happened and heals by itself.
// Its tests need the "faults" build tag.
//
// By default a sample runs. With -all the whole matrix does, and -run picks from it by
// TestMatrix/kind/situation/harm. The seed fixes the sample, the victim and the bit that is flipped.
package damage
