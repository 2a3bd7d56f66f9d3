package io.github.sluicemq.spring;

import static java.util.Objects.requireNonNullElse;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.GuardListener;
import io.github.sluicemq.spring.settings.QuotaSettings;
import java.time.Duration;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.boot.ssl.SslBundles;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Lazy;
import org.springframework.core.env.Environment;
import org.springframework.util.StringUtils;

/** The client, and the guard through which everything in the starter asks quotas. */
@AutoConfiguration
@EnableConfigurationProperties({SluiceProperties.class, GuardProperties.class})
public class SluiceAutoConfiguration {
    /** Never lazy, as the first call would then wait for the connection, perhaps on an event loop. */
    @Bean
    @Lazy(false)
    @ConditionalOnMissingBean
    SluiceClient sluiceClient(SluiceProperties properties, Environment environment, ObjectProvider<SslBundles> bundles,
            ObjectProvider<SluiceClientCustomizer> customizers) {
        SluiceClient.Builder builder = builderOf(String.join(",", properties.servers()))
                .name(requireNonNullElse(properties.name(), environment.getProperty("spring.application.name", "")))
                .giveUpAfter(positive("sluice.give-up-after", properties.giveUpAfter()));
        if (StringUtils.hasLength(properties.username())) {
            builder.credentials(properties.username(), requireNonNullElse(properties.password(), ""));
        } else if (StringUtils.hasLength(properties.password()) && !environment.containsProperty("SLUICE_USER")) {
            // Beside SLUICE_USER, the password is SLUICE_PASSWORD, and is meant for the command line.
            throw new IllegalArgumentException("sluice.password has no user; set sluice.username too");
        }
        if (StringUtils.hasText(properties.ssl().bundle())) {
            builder.tls(bundles.getObject().getBundle(properties.ssl().bundle()).createSslContext());
        }
        if (properties.discover() != null) {
            builder.discover(properties.discover());
        }
        customizers.orderedStream().forEach(customizer -> customizer.customize(builder));
        return builder.start(positive("sluice.startup-wait", properties.startupWait()));
    }

    @Bean
    @Lazy(false)
    @ConditionalOnMissingBean
    Guard sluiceGuard(SluiceClient client, GuardProperties properties, Environment environment,
            ObjectProvider<GuardListener> listeners) {
        Guard.Builder builder = Guard.builder(client)
                .timeout(positive("sluice.guard.timeout", properties.timeout()))
                .onOutage(properties.outage());
        new QuotaSettings(environment).applyTo(builder);
        listeners.orderedStream().forEach(builder::listener);
        return builder.build();
    }

    /** Boot's own report of an invalid property would print its value, in which there may be a password. */
    private static SluiceClient.Builder builderOf(String servers) {
        if (!StringUtils.hasText(servers)) {
            throw new IllegalArgumentException(
                    "sluice.servers is not set; name the cluster's nodes, as in sluice.servers=n1,n2,n3");
        }
        try {
            return SluiceClient.builder(servers);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException("sluice.servers cannot be read: " + e.getMessage());
        }
    }

    private static Duration positive(String property, Duration value) {
        if (value.isNegative() || value.isZero()) {
            throw new IllegalArgumentException(
                    property + " is " + value.toMillis() + "ms; give a positive time, such as 2s");
        }
        return value;
    }
}
