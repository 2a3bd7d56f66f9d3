/** Consumes with {@code @SluiceListener}, and publishes with {@code SluiceTemplate}. */
package io.github.sluicemq.spring.messaging;
