/** Puts quotas on the routes of Spring Cloud Gateway, through its own {@code RequestRateLimiter} filter. */
package io.github.sluicemq.spring.gateway;
