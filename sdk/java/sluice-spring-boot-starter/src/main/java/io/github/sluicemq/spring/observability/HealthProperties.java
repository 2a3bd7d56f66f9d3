package io.github.sluicemq.spring.observability;

import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/**
 * What trouble with the cluster means for the service's health.
 *
 * @param required Whether to report DOWN without a node or with a failed listener, and not DEGRADED.
 */
@ConfigurationProperties(prefix = "sluice.health", ignoreUnknownFields = false)
public record HealthProperties(@DefaultValue("false") boolean required) {
}
