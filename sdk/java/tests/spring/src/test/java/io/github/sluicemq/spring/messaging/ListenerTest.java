package io.github.sluicemq.spring.messaging;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.Message;
import io.github.sluicemq.Permit;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.messaging.Shop.Order;
import io.micrometer.core.instrument.Timer;
import java.io.IOException;
import java.time.LocalDate;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.jdbc.core.JdbcTemplate;

class ListenerTest extends ServiceTestBase {
    private static final Order ORDER = new Order(7, LocalDate.of(2030, 1, 2));

    @Test
    void jsonGoesBothWaysByTheServicesOwnMapper() throws InterruptedException {
        TEMPLATE.send(Message.toQueue("shop.orders").key("ann").header("id", "42").header(SluiceHeaders.KEY, "bob"),
                ORDER);
        assertThat(INBOX.next("orders")).isEqualTo(List.of(ORDER, "ann", 42, Optional.empty(),
                "{\"order_number\":7,\"due\":\"2030-01-02\"}", "application/json"));

        TEMPLATE.send(Message.toQueue("shop.lists").header("contentType", "nonsense"), List.of(ORDER));
        assertThat(INBOX.next("lists")).isEqualTo(List.of(List.of(ORDER), "1"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"grüße \"unquoted\"", ""})
    void aTopicReachesEachOfItsListenersAsItWasSent(String text) throws InterruptedException {
        TEMPLATE.sendAsync(Message.toTopic("shop.news.eu"), text).join();
        assertThat(INBOX.next("text")).isEqualTo(text);
        assertThat(INBOX.next("wrapped")).isEqualTo(text);
        assertThat((byte[]) INBOX.next("bytes")).asString(UTF_8).isEqualTo(text);
        assertThat(CLIENT.request("GET", "/v1/queues").text()).contains("shop-archive");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            not json            | id    | 1   | Could not read JSON
            ''                  | id    | 1   | must not be empty
            null                | id    | 1   | Cannot convert
            {"order_number":-1} | id    | 1   | the number is negative
            {"order_number":1}  | other | 1   | Missing header 'id'
            {"order_number":1}  | id    | one | Failed to convert
            """)
    void aMessageThatCanNeverFitIsDeadLetteredAtOnce(String body, String header, String value, String reason)
            throws InterruptedException {
        long before = handled("shop.orders", "failed");
        TEMPLATE.send(Message.toQueue("shop.orders").header(header, value).header("token", "hunter2"), body);
        Delivery letter = (Delivery) INBOX.next("shop.orders.dead");
        assertThat(letter.reason()).contains(reason).doesNotContain("hunter2");
        assertThat(handled("shop.orders", "failed")).isEqualTo(before + 1);
    }

    @ParameterizedTest
    @ValueSource(strings = {"shop.text", "shop.wrapped"})
    void bytesThatAreNoTextAreDeadLetteredUnchanged(String queue) throws InterruptedException {
        byte[] body = {'a', (byte) 0xff};
        TEMPLATE.send(queue, body);
        Delivery letter = (Delivery) INBOX.next(queue + ".dead");
        assertThat(letter.reason()).contains("not UTF-8");
        assertThat(letter.body()).isEqualTo(body);
    }

    @Test
    void whatAListenerThrowsChoosesTheVerdict() throws InterruptedException {
        List.of("fail", "snooze", "hopeless").forEach(wish -> TEMPLATE.send("shop.verdicts", wish));
        assertThat(((Delivery) INBOX.next("shop.verdicts.dead")).reason()).isEqualTo("no such customer");
        Eventually.until("both have come again", () -> handled("shop.verdicts", "done") == 2);
        assertThat(INBOX.of("fail")).containsExactly(1, 2);
        assertThat(INBOX.of("snooze")).containsExactly(1, 1);
        assertThat(handled("shop.verdicts", "snoozed")).isEqualTo(1);
        assertThat(handled("shop.verdicts", "failed")).isEqualTo(2);
    }

    @Test
    void theConcurrencyGrowsToTheTopOfItsRange() {
        for (int i = 0; i < 6; i++) {
            TEMPLATE.sendAsync("shop.crowd", "");
        }
        Eventually.until("six have run at once", () -> INBOX.of("crowd").size() == 6);
    }

    @ParameterizedTest
    @ValueSource(strings = {"shop.future", "shop.mono"})
    void anAsynchronousResultDecidesWhenItCompletes(String queue) throws InterruptedException {
        TEMPLATE.send(queue, "work");
        ((Shop.Running) INBOX.next(queue)).result().completeExceptionally(new IOException("no answer"));

        Shop.Running again = (Shop.Running) INBOX.next(queue);
        assertThat(again.delivery().attempt()).isEqualTo(2);
        assertThat(again.delivery().isSettled()).isFalse();
        again.result().complete(null);
        Eventually.until("it is acked", () -> handled(queue, "done") == 1 && again.delivery().isSettled());
    }

    @Test
    void aQuotasRefusalSpendsNoAttempt() throws InterruptedException {
        Permit slot = CLIENT.hold(QuotaRequest.of("shop-slot").key("secret-key"));
        TEMPLATE.send(Message.toQueue("shop.limited").key("secret-key"), 1);
        Eventually.until("it is snoozed", () -> handled("shop.limited", "snoozed") > 0);
        slot.close();
        assertThat(INBOX.next("limited")).isEqualTo(1);

        assertThat(decisions("shop-slot", "refused", "quota_exceeded")).isPositive();
        assertThat(decisions("shop-wide", "refused", "quota_exceeded")).isZero();
        assertThat(decisions("shop-slot", "granted", "none")).isEqualTo(1);
        assertThat(decisions("shop-wide", "granted", "none")).isEqualTo(1);
        assertThat(METERS.getMeters()).noneMatch(meter -> meter.getId().toString().contains("secret-key"));
    }

    @Test
    void aCostThatNoWaitCouldCoverIsNotSnoozedForEver() throws InterruptedException {
        TEMPLATE.send(Message.toQueue("shop.limited").key("greedy"), 2);
        assertThat(((Delivery) INBOX.next("shop.limited.dead")).reason()).contains("shop-slot");
    }

    @Test
    void aTransactionalListenerThatFailsLeavesNeitherRowNorMessage() throws InterruptedException {
        TEMPLATE.send("shop.booked", "a room");
        assertThat(INBOX.next("text")).isEqualTo("booked at attempt 2");
        assertThat(SERVICE.getBean(JdbcTemplate.class).queryForList("select * from bookings", Integer.class))
                .containsExactly(2);
    }

    @Test
    void aListenerCanAckTogetherWithItsSends() throws InterruptedException {
        TEMPLATE.send("shop.relay", "onward");
        assertThat(INBOX.next("relay")).isEqualTo(true);
        assertThat(INBOX.next("text")).isEqualTo("onward");
    }

    private static long handled(String queue, String outcome) {
        return METERS.find("sluice.process").tags("messaging.destination.name", queue, "outcome", outcome).timers()
                .stream().mapToLong(Timer::count).sum();
    }

    private static long decisions(String quota, String result, String code) {
        return METERS.find("sluice.quota.decisions").tags("quota", quota, "result", result, "code", code)
                .tag("outage", "false").timers().stream().mapToLong(Timer::count).sum();
    }
}
