package io.github.sluicemq;

/** A queue, or a topic. */
record Destination(String name, boolean topic) {
}
