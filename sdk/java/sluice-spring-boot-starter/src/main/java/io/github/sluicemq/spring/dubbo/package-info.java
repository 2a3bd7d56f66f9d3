/**
 * Puts quotas on Dubbo's services and references that have the parameter {@code sluice.quota}. Dubbo finds these
 * extensions by itself, so they need no auto-configuration.
 */
package io.github.sluicemq.spring.dubbo;
