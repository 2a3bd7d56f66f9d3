package io.github.sluicemq.spring;

import io.github.sluicemq.spring.messaging.ListenerProperties;
import io.github.sluicemq.spring.messaging.TemplateProperties;
import io.github.sluicemq.spring.observability.HealthProperties;
import io.github.sluicemq.spring.sentinel.SentinelProperties;
import io.github.sluicemq.spring.settings.PropertyCheck;
import java.util.List;
import org.springframework.beans.factory.config.BeanFactoryPostProcessor;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;

/** Checks the properties of all parts of the starter, also of those that are switched off. */
@AutoConfiguration
public class SluicePropertyCheckAutoConfiguration {
    /** It runs before any bean is made, so that nothing connects with settings that are not the intended ones. */
    @Bean
    static BeanFactoryPostProcessor sluicePropertyCheck() {
        return beans -> new PropertyCheck(
                List.of(SluiceProperties.class, GuardProperties.class, ListenerProperties.class,
                        TemplateProperties.class, HealthProperties.class, SentinelProperties.class),
                List.of("sluice.gateway.enabled")).check(beans.getBean(Environment.class));
    }
}
