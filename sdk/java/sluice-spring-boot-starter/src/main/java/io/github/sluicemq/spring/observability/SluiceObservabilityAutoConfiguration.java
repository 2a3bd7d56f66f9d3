package io.github.sluicemq.spring.observability;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.GuardListener;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import io.github.sluicemq.spring.SluiceClientCustomizer;
import io.github.sluicemq.spring.messaging.SluiceListeners;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.binder.MeterBinder;
import io.micrometer.observation.ObservationRegistry;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;

/** Observations and meters, in the service's own registries. */
@AutoConfiguration(after = SluiceAutoConfiguration.class, afterName = {
    "org.springframework.boot.actuate.autoconfigure.metrics.CompositeMeterRegistryAutoConfiguration",
    "org.springframework.boot.micrometer.metrics.autoconfigure.CompositeMeterRegistryAutoConfiguration"})
@ConditionalOnBean(SluiceClient.class)
@EnableConfigurationProperties(HealthProperties.class)
public class SluiceObservabilityAutoConfiguration {
    /** Goes first, so that a service's own customizer can choose another way of tracing. */
    @Bean
    @Order(Ordered.HIGHEST_PRECEDENCE)
    SluiceClientCustomizer sluiceObservations(ObjectProvider<ObservationRegistry> registries) {
        return builder -> registries.ifUnique(registry -> builder.tracing(new ObservationTracing(registry)));
    }

    @Bean
    HealthCheck sluiceHealthCheck(SluiceClient client, ObjectProvider<SluiceListeners> listeners,
            HealthProperties properties) {
        return new HealthCheck(client, listeners, properties);
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(MeterRegistry.class)
    @ConditionalOnBean({MeterRegistry.class, SluiceClient.class})
    static class Meters {
        @Bean
        GuardListener sluiceQuotaMetrics(MeterRegistry registry) {
            return new QuotaMetrics(registry);
        }

        @Bean
        MeterBinder sluiceClientMetrics(SluiceClient client, ObjectProvider<SluiceListeners> listeners) {
            return new ClientMetrics(client, listeners);
        }
    }
}
