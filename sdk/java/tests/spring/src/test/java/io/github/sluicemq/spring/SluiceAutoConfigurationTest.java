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
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.io.UrlResource;

class SluiceAutoConfigurationTest {
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(SluiceAutoConfiguration.class));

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
            sluice.guard.quotas.api.outgae=allow         | were left unbound
            """)
    void aBadPropertyFailsAtStartUp(String property, String explanation) {
        runner.withPropertyValues(SharedCluster.properties()).withPropertyValues(property).run(context ->
                assertThat(context).getFailure().hasStackTraceContaining(explanation)
                        .rootCause().hasMessageNotContaining("hunter2"));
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
