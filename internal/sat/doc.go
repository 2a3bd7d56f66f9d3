// Package sat has the times and sizes of the state machine, whose arithmetic saturates.
//
// A sum that wraps makes a wait negative or a full meter empty, on every replica at once. So these
// are structs, which + and - do not accept. We turned down named integers with checked methods:
// the unchecked sum would still compile.
package sat
