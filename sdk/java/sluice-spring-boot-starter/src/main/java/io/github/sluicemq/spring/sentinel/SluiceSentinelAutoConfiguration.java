package io.github.sluicemq.spring.sentinel;

import com.alibaba.csp.sentinel.cluster.client.ClusterTokenClient;
import com.alibaba.csp.sentinel.config.SentinelConfig;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.spring.GuardProperties;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import java.time.Duration;
import java.util.List;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Gives Sentinel a token client that asks the cluster. */
@AutoConfiguration(after = SluiceAutoConfiguration.class)
@ConditionalOnClass(ClusterTokenClient.class)
@ConditionalOnProperty(name = "sluice.sentinel.enabled", matchIfMissing = true)
@EnableConfigurationProperties(SentinelProperties.class)
public class SluiceSentinelAutoConfiguration {
    private static final String PARAM_RULES = "com.alibaba.csp.sentinel.slots.block.flow.param.ParamFlowRuleManager";

    @Bean
    TokenClientInstaller sluiceTokenClientInstaller(SluiceClient client, Guard guard, GuardProperties guarding,
            SentinelProperties properties, Environment environment) {
        Duration patience = guarding.timeout();
        boolean hasParamRules = ClassUtils.isPresent(PARAM_RULES, getClass().getClassLoader());
        SluiceTokenClient tokens = new SluiceTokenClient(client, guard,
                new RuleIndex(client, properties, patience, ClusterRule::flowRules),
                new RuleIndex(client, properties, patience, () -> hasParamRules ? ParamRules.all() : List.of()),
                new InstanceCount(client, properties.prefix(), () -> serviceName(environment), patience),
                environment.containsProperty("sluice.guard.outage"));
        return new TokenClientInstaller(tokens, Boolean.TRUE.equals(properties.enabled()));
    }

    /** Sentinel's own name for a service is by default that of its main class or its jar. */
    private static String serviceName(Environment environment) {
        return environment.getProperty("spring.application.name", SentinelConfig.getAppName());
    }
}
