package io.github.sluicemq.spring.sentinel;

import com.alibaba.csp.sentinel.cluster.client.ClusterTokenClient;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.spring.GuardProperties;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;

/** Gives Sentinel a token client that asks the cluster. */
@AutoConfiguration(after = SluiceAutoConfiguration.class)
@ConditionalOnClass(ClusterTokenClient.class)
@ConditionalOnProperty(name = "sluice.sentinel.enabled", matchIfMissing = true)
@EnableConfigurationProperties(SentinelProperties.class)
public class SluiceSentinelAutoConfiguration {
    @Bean
    TokenClientInstaller sluiceTokenClientInstaller(SluiceClient client, Guard guard, GuardProperties guarding,
            SentinelProperties properties) {
        // A method reference would link ParamRules now, though its library may be absent.
        SluiceTokenClient tokens = new SluiceTokenClient(client, guard,
                new RuleIndex(client, properties, guarding.timeout(), ClusterRule::flowRules),
                new RuleIndex(client, properties, guarding.timeout(), () -> ParamRules.all()));
        return new TokenClientInstaller(tokens, Boolean.TRUE.equals(properties.enabled()));
    }
}
