/**
 * Carries out {@link io.github.sluicemq.spring.RateLimited}. Each annotated method is checked and prepared at start-up,
 * and an invoker that suits its return type takes each call through the guard.
 *
 * <p>Controllers are limited by the same advice as other beans, and not by a filter, since a key may need their
 * arguments. The web layers only lend the advice their exchange, for headers and for the status that a call ends with.
 */
package io.github.sluicemq.spring.quota;
