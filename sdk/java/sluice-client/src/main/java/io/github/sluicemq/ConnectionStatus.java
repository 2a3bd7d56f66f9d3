package io.github.sluicemq;

import java.util.Optional;

/**
 * Whether a client has a node at this moment.
 *
 * @param node the node's address as host:port, while it is connected
 * @param failure why it is not connected
 */
public record ConnectionStatus(Optional<String> node, Optional<SluiceException> failure) {
    /** Whether there is a node. */
    public boolean connected() {
        return node.isPresent();
    }
}
