package io.github.sluicemq.spring.messaging;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.Assert;

/**
 * How the template publishes.
 *
 * @param timeout How long a send may wait for a node, for room and for its confirmation, before it is withdrawn.
 */
@ConfigurationProperties(prefix = "sluice.template", ignoreUnknownFields = false)
public record TemplateProperties(@DefaultValue("60s") Duration timeout) {
    /** Checks the time. */
    public TemplateProperties {
        Assert.isTrue(timeout.toMillis() > 0, "sluice.template.timeout is too short; give a time such as 60s");
    }
}
