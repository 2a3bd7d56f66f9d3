package io.github.sluicemq.spring;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.GuardEvent;
import io.github.sluicemq.guard.GuardListener;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.nodes.Cluster;
import java.io.IOException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.NestedExceptionUtils;
import org.springframework.core.env.StandardEnvironment;
import org.springframework.core.env.SystemEnvironmentPropertySource;
import org.springframework.core.io.UrlResource;

class SluiceAutoConfigurationTest {
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withConfiguration(
                    AutoConfigurations.of(SluiceAutoConfiguration.class, SluicePropertyCheckAutoConfiguration.class));

    @Test
    void theClientIsConnectedOnceTheServiceHasStarted() {
        SharedCluster.quota("configured", "--rate 1/h");
        List<GuardEvent> events = new ArrayList<>();
        runner.withPropertyValues(SharedCluster.properties()).withBean(GuardListener.class, () -> events::add)
                .run(context -> {
                    assertThat(context.getBean(SluiceClient.class).isConnected()).isTrue();
                    context.getBean(Guard.class).enter(QuotaRequest.of("configured")).leave(Permit.Outcome.OK);
                });
        assertThat(events).extracting(GuardEvent::result).containsExactly(GuardEvent.Result.GRANTED);
    }

    @Test
    void theServiceStartsWhileTheClusterIsDown() {
        try (Cluster down = Cluster.plan(1)) {
            runner.withPropertyValues("sluice.servers=" + down.servers(), "sluice.guard.timeout=20ms",
                    "sluice.guard.quotas.[search.v2].outage=rate 1/h").run(context -> {
                        Guard guard = context.getBean(Guard.class);
                        assertThatExceptionOfType(RefusedException.class)
                                .isThrownBy(() -> guard.enter(QuotaRequest.of("api")))
                                .matches(RefusedException::isUnavailable);
                        assertThat(guard.enter(QuotaRequest.of("search.v2")).duringOutage()).isTrue();
                        assertThatExceptionOfType(RefusedException.class)
                                .isThrownBy(() -> guard.enter(QuotaRequest.of("search.v2")))
                                .withMessageContaining("used up");
                    });
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            sluice.servers=                              | sluice.servers is not set
            sluice.servers=sluice://ann:hunter2@n1:port  | sluice.servers cannot be read
            sluice.password=hunter2                      | set sluice.username too
            sluice.guard.timeout=0s                      | sluice.guard.timeout is 0ms
            sluice.guard.outage=alow                     | is no outage policy
            sluice.guard.quotas.api.outgae=allow         | the nearest is sluice.guard.quotas.api.outage
            sluice.guard.quotas.api=allow                | no property sluice.guard.quotas.api;
            sluice.guard.quotas.a.b.outage=alow          | is no outage policy
            sluice.guard.quotas.api.timeout=0            | give a positive time
            sluice.server=n1                             | the nearest is sluice.servers
            sluice.user=ann                              | the nearest is sluice.username
            sluice.pasword=hunter2                       | the nearest is sluice.password
            sluice.ssl.bundel=b                          | the nearest is sluice.ssl.bundle
            sluice.ssl=true                              | there is no property sluice.ssl;
            sluice.outage=allow                          | the nearest is sluice.guard.outage
            sluice.enabled=false                         | there is no property sluice.enabled
            sluice.gateway.enable=false                  | the nearest is sluice.gateway.enabled
            sluice.sentinel.prefx=shop                   | the nearest is sluice.sentinel.prefix
            sluice.guard.timeout=2                       | write 2s or 2ms
            sluice.guard.quotas.api.timeout=2            | write 2s or 2ms
            sluice.giveUpAfter=30                        | write 30s or 30ms
            sluice.listener.shutdown-grace=20            | write 20s or 20ms
            sluice.template.timeout=60                   | write 60s or 60ms
            """)
    void aBadPropertyFailsAtStartUp(String property, String explanation) {
        runner.withPropertyValues(SharedCluster.properties()).withPropertyValues(property).run(context ->
                assertThat(context).getFailure().hasStackTraceContaining(explanation)
                        .satisfies(failure -> assertThat(NestedExceptionUtils.getMostSpecificCause(failure))
                                .hasMessageNotContaining("hunter2")));
    }

    @Test
    void everyFormThatBindsIsAccepted() {
        String node = SharedCluster.get().servers();
        withVariables(Map.of("SLUICE_SERVER", "n1", "SLUICE_USER", "ann", "SLUICE_PASSWORD", "hunter2",
                "SLUICE_PORT", "tcp://sluice:7400", "SLUICE_SERVICE_HOST", "sluice"))
                .withPropertyValues("sluice.servers[0]=" + node, "sluice.servers[1]=" + node, "sluice.ssl=",
                        "sluice.giveUpAfter=1m", "sluice.startup_wait=PT60S", "sluice.listener.shutdown-grace=0",
                        "sluice.gateway.enabled=false", "sluice.sentinel.quotas.101=api")
                .run(context -> assertThat(context.getBean(SluiceClient.class).isConnected()).isTrue());
    }

    @Test
    void aVariableNeedsAUnitToo() {
        withVariables(Map.of("SLUICE_GIVE_UP_AFTER", "30")).withPropertyValues(SharedCluster.properties())
                .run(context -> assertThat(context).getFailure().hasMessageContaining("write 30s or 30ms"));
    }

    @Test
    void aQuotaIsMatchedInAnySpellingAndAVariableOverridesAFile() {
        try (Cluster down = Cluster.plan(1)) {
            withVariables(Map.of("SLUICE_GUARD_QUOTAS_O_ENV_OUTAGE", "allow", "SLUICE_GUARD_QUOTAS_OCAMEL_OUTAGE",
                    "allow", "SLUICE_GUARD_QUOTAS_SEARCH_2_OUTAGE", "allow"))
                    .withPropertyValues("sluice.servers=" + down.servers(), "sluice.guard.timeout=20ms",
                            "sluice.guard.quotas.o-env.outage=refuse", "sluice.guard.quotas.with.dots.outage=allow",
                            "sluice.guard.quotas[v1.2].outage=allow", "sluice.guard.quotas[v12].outage=refuse")
                    .run(context -> {
                        Guard guard = context.getBean(Guard.class).toBuilder().build();
                        for (String quota : List.of("o-env", "oCamel", "search.2", "with.dots", "v1.2")) {
                            assertThat(guard.enter(QuotaRequest.of(quota)).duringOutage()).as(quota).isTrue();
                        }
                        assertThatExceptionOfType(RefusedException.class)
                                .isThrownBy(() -> guard.enter(QuotaRequest.of("v12")));
                    });
        }
    }

    private ApplicationContextRunner withVariables(Map<String, Object> variables) {
        return runner.withInitializer(context -> context.getEnvironment().getPropertySources().addFirst(
                new SystemEnvironmentPropertySource(StandardEnvironment.SYSTEM_ENVIRONMENT_PROPERTY_SOURCE_NAME,
                        variables)));
    }

    @Test
    void theJarDescribesItsProperties() throws IOException {
        StringBuilder metadata = new StringBuilder();
        for (URL file : Collections.list(
                getClass().getClassLoader().getResources("META-INF/spring-configuration-metadata.json"))) {
            metadata.append(new UrlResource(file).getContentAsString(UTF_8));
        }
        assertThat(metadata).contains("\"sluice.servers\"", "Nodes to connect to", "\"sluice.guard.outage\"")
                .contains("sluice.listener.shutdown-grace", "sluice.template.timeout", "sluice.health.required");
    }
}
