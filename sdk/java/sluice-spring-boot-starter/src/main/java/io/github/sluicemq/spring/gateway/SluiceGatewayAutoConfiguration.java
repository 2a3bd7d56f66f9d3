package io.github.sluicemq.spring.gateway;

import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.cloud.gateway.filter.factory.RequestRateLimiterGatewayFilterFactory;
import org.springframework.cloud.gateway.filter.ratelimit.RateLimiter;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Fallback;

/** Comes before the gateway's own configuration, which makes its filter only if it finds a limiter. */
@AutoConfiguration(after = SluiceAutoConfiguration.class,
        beforeName = "org.springframework.cloud.gateway.config.GatewayAutoConfiguration")
@ConditionalOnClass(RateLimiter.class)
@ConditionalOnProperty(name = "sluice.gateway.enabled", matchIfMissing = true)
public class SluiceGatewayAutoConfiguration {
    /** A fallback, so that a limiter which the gateway has already stays its default. */
    @Bean
    @Fallback
    SluiceRateLimiter sluiceRateLimiter(Guard guard, ObjectProvider<RequestRateLimiterGatewayFilterFactory> filters) {
        return new SluiceRateLimiter(guard, filters);
    }

    @Bean
    PermitFilter sluicePermitFilter(SluiceRateLimiter limiter) {
        return new PermitFilter(limiter);
    }
}
