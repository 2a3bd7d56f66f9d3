package io.github.sluicemq.spring.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.OutagePolicy;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.SharedCluster;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import io.github.sluicemq.spring.messaging.ListenerStatus.State;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.autoconfigure.context.PropertyPlaceholderAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.context.ApplicationContext;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DriverManagerDataSource;
import org.springframework.transaction.support.TransactionTemplate;

@Timeout(120)
class ListenerLifecycleTest {
    static final ApplicationContextRunner RUNNER = new ApplicationContextRunner()
            .withConfiguration(AutoConfigurations.of(PropertyPlaceholderAutoConfiguration.class,
                    SluiceAutoConfiguration.class, SluiceMessagingAutoConfiguration.class))
            .withPropertyValues(SharedCluster.properties()).withPropertyValues("sluice.listener.retry-interval=20ms");

    private final Inbox inbox = new Inbox();

    @FunctionalInterface
    interface Work {
        void run(Delivery delivery) throws InterruptedException;
    }

    final class Worker implements DisposableBean {
        private final Work work;

        Worker(Work work) {
            this.work = work;
        }

        @SluiceListener("${queue}")
        void handle(Delivery delivery) throws InterruptedException {
            inbox.add("started", delivery.attempt());
            work.run(delivery);
            inbox.add("events", "handled");
        }

        @Override
        public void destroy() {
            inbox.add("events", "destroyed");
        }
    }

    @Test
    void shutdownLetsAListenerFinishBeforeItsBeanIsDestroyed() {
        CountDownLatch finish = new CountDownLatch(1);
        service("life.graceful", delivery -> finish.await()).run(context -> {
            SluiceListeners listeners = context.getBean(SluiceListeners.class);
            context.getBean(SluiceTemplate.class).send("life.graceful", "work");
            inbox.next("started");
            CompletableFuture<Void> closed = CompletableFuture.runAsync(context::close);
            Eventually.until("it stops", () -> listeners.statuses().get(0).state() == State.STOPPED);
            finish.countDown();
            closed.join();
        });
        assertThat(inbox.of("events")).containsExactly("handled", "destroyed");
        assertThat(SharedCluster.get().node(0).get("/v1/queues/life.graceful").orElseThrow()).contains("\"acked\":1");
    }

    @Test
    void aListenerThatOutlastsTheGraceSpendsNoAttemptAndCanBeStartedAgain() {
        service("life.endless", delivery -> new CountDownLatch(1).await())
                .withPropertyValues("sluice.listener.shutdown-grace=0s", "sluice.listener.auto-startup=false")
                .run(context -> {
                    SluiceListeners listeners = context.getBean(SluiceListeners.class);
                    assertThat(status(context).state()).isEqualTo(State.STOPPED);
                    context.getBean(SluiceTemplate.class).send("life.endless", "work");
                    for (int i = 0; i < 2; i++) {
                        listeners.start();
                        assertThat(inbox.next("started")).isEqualTo(1);
                        listeners.stop();
                    }
                });
    }

    @Test
    void aListenerWhoseQueueIsDeletedComesBack() {
        service("life.deleted", delivery -> { }).run(context -> {
            SluiceClient client = context.getBean(SluiceClient.class);
            Eventually.until("it runs", () -> status(context).state() == State.RUNNING);
            assertThat(client.request("DELETE", "/v1/queues/life.deleted").isSuccessful()).isTrue();
            client.publish("life.deleted", "work");
            assertThat(inbox.next("events")).isEqualTo("handled");
        });
    }

    @Test
    void whileTheClusterIsDownTransactionsRollBackAndListenersWait() {
        try (Cluster down = Cluster.plan(1)) {
            service("life.late", delivery -> { })
                    .withPropertyValues("sluice.servers=" + down.servers(), "sluice.template.timeout=50ms")
                    .run(context -> {
                        assertThat(status(context).state()).isEqualTo(State.STARTING);
                        TransactionTemplate transaction = new TransactionTemplate(
                                new DataSourceTransactionManager(new DriverManagerDataSource("jdbc:h2:mem:")));
                        assertThatExceptionOfType(SluiceException.Unavailable.class).isThrownBy(() -> transaction
                                .execute(status -> context.getBean(SluiceTemplate.class).send("life.late", "lost")))
                                .withMessageContaining("rolled back");

                        down.start();
                        context.getBean(SluiceClient.class).publish("life.late", "work");
                        assertThat(inbox.next("events")).isEqualTo("handled");
                    });
        }
    }

    @Test
    void anOutageOfTheGuardSpendsNoAttempt() {
        try (Cluster down = Cluster.plan(1); SluiceClient cutOff = SluiceClient.builder(down.servers()).start()) {
            Guard guard = Guard.builder(cutOff).timeout(Duration.ofMillis(1))
                    .onOutage("small", OutagePolicy.localConcurrency(1)).build();
            service("life.outage", delivery -> {
                inbox.add(delivery.text(), delivery.attempt());
                guard.enter(QuotaRequest.of(delivery.text()).cost(2));
            }).run(context -> {
                List<String> quotas = List.of("api", "small");
                quotas.forEach(quota -> context.getBean(SluiceClient.class).publish("life.outage", quota));
                for (String quota : quotas) {
                    assertThat(List.of(inbox.next(quota), inbox.next(quota))).containsExactly(1, 1);
                }
            });
        }
    }

    @Test
    void aMisspeltQuotaSpendsNoAttemptAndShowsUntilItIsDefined() {
        AtomicReference<Guard> guard = new AtomicReference<>();
        service("life.misspelt", delivery -> guard.get().enter(QuotaRequest.of("life-later")).close()).run(context -> {
            guard.set(context.getBean(Guard.class));
            context.getBean(SluiceTemplate.class).send("life.misspelt", "work");
            assertThat(List.of(inbox.next("started"), inbox.next("started"))).containsExactly(1, 1);
            assertThat(status(context).failure()).get().isInstanceOf(SluiceException.NotFound.class);

            SharedCluster.quota("life-later", "--rate 10/s");
            assertThat(inbox.next("events")).isEqualTo("handled");
            Eventually.until("it is well", () -> status(context).failure().isEmpty());
        });
    }

    @Test
    void theSameCodeFromTheListenersOwnWorkSpendsAnAttempt() {
        service("life.own", delivery -> {
            throw SluiceException.of(ErrorCodes.NOT_FOUND, "no such queue", null);
        }).run(context -> {
            context.getBean(SluiceTemplate.class).send("life.own", "work");
            assertThat(List.of(inbox.next("started"), inbox.next("started"))).containsExactly(1, 2);
        });
    }

    private ApplicationContextRunner service(String queue, Work work) {
        return RUNNER.withPropertyValues("queue=" + queue)
                .withBean(Worker.class, () -> new Worker(work), definition -> definition.setLazyInit(true));
    }

    private static ListenerStatus status(ApplicationContext context) {
        return context.getBean(SluiceListeners.class).statuses().get(0);
    }
}
