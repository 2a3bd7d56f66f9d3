package io.github.sluicemq.spring.messaging;

import java.time.Duration;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;
import org.springframework.util.Assert;

/**
 * How listeners start and stop.
 *
 * @param autoStartup Whether listeners start with the service. If not, start the SluiceListeners bean.
 * @param shutdownGrace How long running listeners may go on at shutdown, before they are interrupted.
 * @param retryInterval Pause before a listener that the cluster refused or ended is tried again, and the snooze of a
 *     message whose quotas cannot be asked for a mistake.
 */
@ConfigurationProperties(prefix = "sluice.listener", ignoreUnknownFields = false)
public record ListenerProperties(
        @DefaultValue("true") boolean autoStartup,
        @DefaultValue("20s") Duration shutdownGrace,
        @DefaultValue("5s") Duration retryInterval) {

    /** Checks the times. */
    public ListenerProperties {
        Assert.isTrue(!shutdownGrace.isNegative(), "sluice.listener.shutdown-grace is negative; give 0s or more");
        Assert.isTrue(retryInterval.toMillis() > 0, "sluice.listener.retry-interval is too short; give 1ms or more");
    }
}
