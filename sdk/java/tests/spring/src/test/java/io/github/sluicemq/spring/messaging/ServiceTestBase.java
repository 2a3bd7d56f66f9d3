package io.github.sluicemq.spring.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.ApiResponse;
import io.github.sluicemq.Delivery;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.spring.SharedCluster;
import io.micrometer.core.instrument.MeterRegistry;
import io.opentelemetry.sdk.common.CompletableResultCode;
import io.opentelemetry.sdk.trace.SpanProcessor;
import io.opentelemetry.sdk.trace.data.SpanData;
import io.opentelemetry.sdk.trace.export.SimpleSpanProcessor;
import io.opentelemetry.sdk.trace.export.SpanExporter;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import javax.sql.DataSource;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Import;
import org.springframework.context.annotation.Primary;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.annotation.EnableTransactionManagement;
import org.springframework.validation.Validator;

/** One whole Boot service, with a web server, a database, the actuator and tracing, for all tests that need one. */
@Timeout(120)
abstract class ServiceTestBase {
    static final Inbox INBOX = new Inbox();
    static final Queue<SpanData> SPANS = new ConcurrentLinkedQueue<>();
    static final ConfigurableApplicationContext SERVICE = new SpringApplicationBuilder(Service.class)
            .web(WebApplicationType.SERVLET).properties(SharedCluster.properties())
            .properties("server.address=127.0.0.1", "server.port=0", "spring.main.banner-mode=off",
                    "sluice.startup-wait=60s", "shop.queue=shop.orders",
                    "spring.jackson.property-naming-strategy=SNAKE_CASE",
                    "sluice.listener.retry-interval=50ms", "management.tracing.sampling.probability=1",
                    "management.endpoint.health.show-details=always", "management.endpoint.health.probes.enabled=true",
                    "management.health.diskspace.enabled=false", "logging.level.io.github.sluicemq.SluiceConsumer=off")
            .run();
    static final SluiceClient CLIENT = SERVICE.getBean(SluiceClient.class);
    static final SluiceTemplate TEMPLATE = SERVICE.getBean(SluiceTemplate.class);
    static final MeterRegistry METERS = SERVICE.getBean(MeterRegistry.class);
    private static final HttpClient HTTP = HttpClient.newHttpClient();

    static {
        ApiResponse response = CLIENT.request("PATCH", "/v1/policy", """
                {"set": {
                    "queues": {
                        "shop.*": {"backoff": "1ms", "max_attempts": 2},
                        "shop.full": {"publish_quota": ["shop-once"]}},
                    "quotas": {
                        "shop-once": {"rate": "1/d"},
                        "shop-wide": {"rate": "1000/s"},
                        "shop-slot": {"algorithm": "concurrency", "limit": 1, "per": "key"}}}}
                """.getBytes(UTF_8));
        assertThat(response.isSuccessful()).as(response.text()).isTrue();
    }

    /** Takes the next so many messages of a queue that has no listener. */
    static List<Delivery> take(String queue, int count) {
        List<Delivery> taken = new ArrayList<>();
        CLIENT.consumer(queue).maxMessages(count).start(taken::add).finished().join();
        return taken;
    }

    static HttpResponse<String> http(String method, String path, String... headers) {
        String port = SERVICE.getEnvironment().getProperty("local.server.port");
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                .method(method, HttpRequest.BodyPublishers.noBody());
        try {
            return HTTP.send((headers.length == 0 ? request : request.headers(headers)).build(),
                    HttpResponse.BodyHandlers.ofString());
        } catch (IOException | InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    @EnableAutoConfiguration
    @EnableTransactionManagement
    @Import(Shop.class)
    static class Service {
        private final DataSource source = new DriverManagerDataSource(
                "jdbc:h2:mem:shop;DB_CLOSE_DELAY=-1;INIT=create table if not exists bookings (attempt int)");

        @Bean
        Inbox inbox() {
            return INBOX;
        }

        @Bean
        JdbcTemplate database() {
            return new JdbcTemplate(source);
        }

        @Bean
        PlatformTransactionManager transactions() {
            return new DataSourceTransactionManager(source);
        }

        @Bean
        @Primary
        Validator orderValidator() {
            return Validator.forType(Shop.Order.class, (order, errors) -> {
                if (order.orderNumber() < 0) {
                    errors.reject("negative", "the number is negative");
                }
            });
        }

        @Bean
        SpanProcessor spans() {
            return SimpleSpanProcessor.create(new SpanExporter() {
                @Override
                public CompletableResultCode export(Collection<SpanData> ended) {
                    SPANS.addAll(ended);
                    return flush();
                }

                @Override
                public CompletableResultCode flush() {
                    return CompletableResultCode.ofSuccess();
                }

                @Override
                public CompletableResultCode shutdown() {
                    return flush();
                }
            });
        }
    }
}
