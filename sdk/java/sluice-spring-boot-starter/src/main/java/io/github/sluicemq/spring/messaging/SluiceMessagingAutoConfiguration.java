package io.github.sluicemq.spring.messaging;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import io.github.sluicemq.spring.SluiceProperties;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

/** Listeners and the template. */
@AutoConfiguration(after = SluiceAutoConfiguration.class)
@ConditionalOnBean(SluiceClient.class)
@EnableConfigurationProperties({SluiceProperties.class, ListenerProperties.class, TemplateProperties.class})
public class SluiceMessagingAutoConfiguration {
    @Bean
    Payloads sluicePayloads(ApplicationContext context) {
        return new Payloads(context);
    }

    @Bean
    @ConditionalOnMissingBean
    SluiceTemplate sluiceTemplate(SluiceClient client, Payloads payloads, TemplateProperties properties) {
        return new SluiceTemplate(client, payloads, properties.timeout(), true);
    }

    @Bean
    static LateBeans sluiceLateBeans() {
        return new LateBeans();
    }

    @Bean
    SluiceListeners sluiceListeners(ConfigurableApplicationContext context, SluiceClient client, Payloads payloads,
            LateBeans lateBeans, SluiceProperties connection, ListenerProperties properties) {
        ListenerFinder finder = new ListenerFinder(context.getBeanFactory(), client, payloads, properties);
        return new SluiceListeners(finder, lateBeans, client, properties, connection.startupWait());
    }
}
