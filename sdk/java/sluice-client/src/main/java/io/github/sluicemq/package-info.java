/**
 * The client of a Sluice cluster. Start at {@link io.github.sluicemq.SluiceClient}.
 *
 * <p>Inside, a {@code Session} owns one lock, which guards all state and is never held across I/O or a user's code. A
 * {@code Link} is one connection, with a thread that reads and one that writes whatever gathered during its last
 * write. Producers, calls and consumers outlive links, and move to the next one that the {@code Connector} finds.
 */
package io.github.sluicemq;
