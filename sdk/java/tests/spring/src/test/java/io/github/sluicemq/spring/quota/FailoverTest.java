package io.github.sluicemq.spring.quota;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.nodes.Node;
import io.github.sluicemq.spring.RateLimited;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.Test;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;

class FailoverTest {
    private static final int QUOTA = 600;
    private static final int CALLERS_PER_SERVICE = 8;

    @Test
    void threeServicesAdmitExactlyTheQuotaWhileTheLeaderIsKilled() throws Exception {
        List<ConfigurableApplicationContext> services = new ArrayList<>();
        ExecutorService threads = Executors.newCachedThreadPool();
        try (Cluster cluster = Cluster.start(3)) {
            cluster.apply("quotas: {api: {algorithm: sliding-window, rate: " + QUOTA + "/d}}");
            // Each knows of one node, so the leader's must move to another that it has learned of.
            for (Node node : cluster.nodes()) {
                services.add(new SpringApplicationBuilder(Service.class).web(WebApplicationType.SERVLET)
                        .properties("server.address=127.0.0.1", "server.port=0", "server.shutdown=immediate",
                                "spring.main.banner-mode=off")
                        .run("--sluice.servers=" + node.address()));
                assertThat(Http.of(services.get(services.size() - 1)).get("/").body()).isEqualTo("up");
            }
            Node leader = cluster.leader();

            Map<Integer, Integer> statuses = new ConcurrentHashMap<>();
            List<Future<?>> callers = new ArrayList<>();
            for (int i = 0; i < services.size() * CALLERS_PER_SERVICE; i++) {
                Http http = Http.of(services.get(i % services.size()));
                callers.add(threads.submit(() -> {
                    for (int status = 200; status == 200;) {
                        status = http.get("/api").statusCode();
                        if (statuses.merge(status, 1, Integer::sum) == QUOTA / 4) {
                            leader.kill();
                        }
                    }
                }));
            }
            for (Future<?> caller : callers) {
                caller.get(Eventually.PATIENCE.toSeconds(), SECONDS);
            }

            assertThat(leader.isRunning()).isFalse();
            assertThat(statuses).isEqualTo(Map.of(200, QUOTA, 429, callers.size()));
        } finally {
            threads.shutdownNow();
            services.forEach(ConfigurableApplicationContext::close);
        }
    }

    @RestController
    @EnableAutoConfiguration
    static class Service {
        @GetMapping("/")
        String up() {
            return "up";
        }

        @GetMapping("/api")
        @RateLimited("api")
        String api() {
            return "admitted";
        }
    }
}
