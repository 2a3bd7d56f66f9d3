// Package limits owns the arithmetic of quotas and usage: token and leaky buckets, sliding
// and fixed windows, a semaphore that can find its own limit, a circuit breaker and a meter, with the notation for the
// sizes, rates and ratios that configure them.
//
// A [Rule] says what is allowed and a [Counter] holds what one key has used. Time is an
// argument, and every step is exact integer arithmetic that stops rather than overflows, so
// replicas that make the same calls hold the same bytes. Which counter a request is charged
// to, where counters are stored and who waits for them is left to the caller.
//
// golang.org/x/time/rate was turned down: it counts in floats, which need not round alike
// on two machines, and its state cannot be saved.
package limits
