package io.github.sluicemq.spring.observability;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import io.github.sluicemq.spring.messaging.SluiceListener;
import io.github.sluicemq.spring.messaging.SluiceMessagingAutoConfiguration;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ApplicationContext;
import org.springframework.context.ConfigurableApplicationContext;

@Timeout(120)
@ExtendWith(OutputCaptureExtension.class)
class HealthTest {
    @EnableAutoConfiguration
    static class Service {
        @SluiceListener("private")
        void handle() {
        }
    }

    @Test
    void troubleIsShownAndFailsNoProbe(CapturedOutput log) {
        try (Cluster cluster = Cluster.plan(1, "--allow-anonymous");
                ConfigurableApplicationContext service = new SpringApplicationBuilder(Service.class)
                        .web(WebApplicationType.SERVLET).properties("sluice.servers=" + cluster.servers(),
                                "sluice.username=shop", "sluice.password=a-long-password", "sluice.guard.timeout=1ms",
                                "sluice.listener.retry-interval=200ms", "server.address=127.0.0.1", "server.port=0",
                                "spring.main.banner-mode=off", "spring.main.lazy-initialization=true",
                                "management.endpoint.health.show-details=always",
                                "management.endpoint.health.probes.enabled=true",
                                "management.health.diskspace.enabled=false")
                        .run()) {
            assertThat(health(service, "/sluice")).contains("DEGRADED", "\"error\"", "STARTING");
            assertThat(health(service, "/liveness") + health(service, "/readiness")).doesNotContain("DEGRADED");
            assertThat(health(service, "").split("DEGRADED")).as("only its own status").hasSize(2);

            MeterRegistry meters = service.getBean(MeterRegistry.class);
            assertThatExceptionOfType(RefusedException.class)
                    .isThrownBy(() -> service.getBean(Guard.class).enter(QuotaRequest.of("api")));
            assertThat(meters.get("sluice.quota.decisions").tags("quota", "api", "result", "refused")
                    .tags("code", "unavailable", "outage", "true").timer().count()).isOne();
            assertThat(meters.get("sluice.connected").gauge().value()).isZero();

            cluster.start().cliWithInput("another-password", "user", "add", "root", "--admin", ">");
            cluster.cliWithInput("a-long-password", "user", "add", "shop", "--consume", "public");
            Eventually.until("the listener is refused", () -> Stream.of("DEGRADED", "\"node\"", "FAILED", "consume")
                    .allMatch(health(service, "/sluice")::contains));
            assertThat(log).contains("handle(private) has failed");

            cluster.cli("user", "add", "shop", "--keep-password", "--consume", "private");
            Eventually.until("it is well", () -> health(service, "/sluice").contains("\"status\":\"UP\""));
        }
    }

    @Test
    void aServiceThatRequiresTheClusterIsDownWithoutIt() {
        try (Cluster down = Cluster.plan(1)) {
            ApplicationContextRunner runner = new ApplicationContextRunner()
                    .withConfiguration(AutoConfigurations.of(SluiceAutoConfiguration.class,
                            SluiceMessagingAutoConfiguration.class, SluiceObservabilityAutoConfiguration.class))
                    .withPropertyValues("sluice.servers=" + down.servers(), "sluice.health.required=true");
            runner.run(context -> assertThat(context.getBean(HealthCheck.class).run().status()).isEqualTo("DOWN"));
        }
    }

    /** Requires an answer of 200. */
    private static String health(ApplicationContext service, String path) {
        String port = service.getEnvironment().getProperty("local.server.port");
        try (InputStream body = URI.create("http://127.0.0.1:" + port + "/actuator/health" + path).toURL()
                .openStream()) {
            return new String(body.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new AssertionError(e);
        }
    }
}
