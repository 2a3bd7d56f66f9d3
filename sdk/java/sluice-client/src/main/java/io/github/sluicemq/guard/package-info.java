/**
 * Puts quotas in front of work. A {@link io.github.sluicemq.guard.Guard} asks the cluster before each call, gives its
 * permits back with the call's outcome, and decides what happens while the cluster cannot be reached.
 *
 * <p>It does not fetch tokens ahead in batches. That would save a round trip for each call, but tokens that sit in a
 * process can be spent together later, beyond the quota's stated bound.
 */
package io.github.sluicemq.guard;
