package io.github.sluicemq.tests;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.sluicemq.ApiResponse;
import io.github.sluicemq.Message;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceConsumer;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(120)
class ConnectTest {
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            http://ann:hunter2@n1         | for the HTTP port
            amqp://ann:hunter2@n1         | use sluice:// or sluices://
            sluice://ann:hunter2%zz@n1    | percent-encode
            sluice://ann:hunter2/x@n1     | percent-encode
            sluice://ann:hunter2          | is not an address
            ann:hunter2://x@n1            | has no scheme
            n1,,n2                        | is not an address
            n1:70000                      | is not an address
            n1?prefetch=-1                | a whole number
            n1?discover=maybe             | true or false
            n1?password=hunter2           | unknown option "password"
            """)
    void aBadUrlIsExplainedWithoutItsPassword(String servers, String explanation) {
        assertThatIllegalArgumentException().isThrownBy(() -> SluiceClient.builder(servers))
                .withMessageContaining(explanation).withMessageNotContaining("hunter2");
    }

    @ParameterizedTest
    @ValueSource(strings = {"%s", "%s:7400", " %1$s:1 , %1$s ", "sluice://%s/", "sluice://%s?prefetch=0&discover=false",
        "%s?queue_prefetch=1&topic_prefetch=2", "[::ffff:%s]:7400", "::ffff:%s"})
    void everyFormOfServerConnects(String form) {
        try (SluiceClient client = SluiceClient.connect(form.formatted(Shared.CLUSTER.servers()))) {
            assertThat(client.status().node()).get().asString().contains(Shared.CLUSTER.servers()).endsWith(":7400");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            %s:7401      | an HTTP port
            %s:61613     | a STOMP port
            %s:61616     | an OpenWire port
            sluices://%s | leave out sluices://
            %s:1         | refused
            """)
    void aWrongPortIsNamed(String form, String diagnosis) {
        assertThatThrownBy(() -> SluiceClient.connect(form.formatted(Shared.CLUSTER.servers())))
                .isInstanceOf(SluiceException.Unavailable.class).hasMessageContaining(diagnosis);
    }

    @Test
    void aClientStartsWhileTheClusterIsDownAndFindsItLater() throws Exception {
        BlockingQueue<SluiceException> errors = new LinkedBlockingQueue<>();
        try (Cluster cluster = Cluster.plan(1);
                SluiceClient patient = SluiceClient.builder(cluster.servers()).giveUpAfter(Eventually.PATIENCE).start();
                SluiceClient hasty = SluiceClient.builder(cluster.servers()).giveUpAfter(Duration.ofMillis(50))
                        .onError(errors::add).start()) {
            SluiceConsumer consumer = hasty.consumer("late").maxMessages(1).start(delivery -> { });
            assertThat(errors.take()).isInstanceOf(SluiceException.Unavailable.class);
            assertThatThrownBy(() -> hasty.publish("late", "")).isInstanceOf(SluiceException.Unavailable.class);
            assertThatThrownBy(() -> patient.tryAcquire(QuotaRequest.of("api").timeout(Duration.ofMillis(10))))
                    .isInstanceOf(SluiceException.Unavailable.class).hasCauseInstanceOf(TimeoutException.class);
            assertThatThrownBy(() -> patient.publish(Message.toQueue("late").build(), Duration.ofMillis(10)))
                    .isInstanceOf(SluiceException.Unavailable.class).hasCauseInstanceOf(TimeoutException.class);
            assertThat(patient.isConnected()).isFalse();
            assertThat(patient.status().failure().orElseThrow()).hasMessageContaining(cluster.node(0).address());

            cluster.node(0).start();
            patient.publish("late", "");
            consumer.finished().join();
            assertThat(patient.status().node()).contains(cluster.node(0).address());
        }
    }

    @Test
    void routesAreCalledOverTheConnection() {
        try (SluiceClient client = Shared.builder().name("billing").connect()) {
            assertThat(client.request("GET", "/v1/connections").text()).contains("billing");
            assertThat(client.requestAsync("GET", "/v1/quotas/absent", new byte[0]).join().status()).isEqualTo(404);
            assertThatIllegalArgumentException().isThrownBy(() -> client.request("DELETE", "/v1/queues/"));

            List<CompletableFuture<ApiResponse>> moreThanANodeTakes =
                    Stream.generate(() -> client.requestAsync("GET", "/v1/queues", new byte[0])).limit(30).toList();
            assertThat(moreThanANodeTakes).allMatch(response -> response.join().isSuccessful());
        }
    }
}
