package io.github.sluicemq.spring.observability;

import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.health.autoconfigure.contributor.ConditionalOnEnabledHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.boot.health.contributor.HealthIndicator;
import org.springframework.context.annotation.Bean;

/** The health indicator, in the types of Boot 4. */
@AutoConfiguration(after = SluiceObservabilityAutoConfiguration.class)
@ConditionalOnBean(HealthCheck.class)
@ConditionalOnClass(ConditionalOnEnabledHealthIndicator.class)
@ConditionalOnEnabledHealthIndicator("sluice")
public class SluiceBoot4HealthAutoConfiguration {
    @Bean
    @ConditionalOnMissingBean(name = "sluiceHealthIndicator")
    HealthIndicator sluiceHealthIndicator(HealthCheck check) {
        return () -> {
            HealthCheck.Report report = check.run();
            return Health.status(report.status()).withDetails(report.details()).build();
        };
    }
}
