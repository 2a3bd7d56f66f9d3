package io.github.sluicemq;

/**
 * The confirmation of a publish.
 *
 * @param messageId 0 for a topic with no subscription, and from a non-persistent publish that did not wait
 * @param duplicate the dedup id was known, so nothing new was stored and the id is the earlier message's
 */
public record Receipt(long messageId, boolean duplicate) {
}
