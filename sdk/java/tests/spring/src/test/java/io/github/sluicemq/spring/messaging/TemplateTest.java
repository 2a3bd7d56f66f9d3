package io.github.sluicemq.spring.messaging;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_NESTED;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_REQUIRED;
import static org.springframework.transaction.TransactionDefinition.PROPAGATION_REQUIRES_NEW;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.Message;
import io.github.sluicemq.SluiceException;
import java.util.List;
import java.util.UUID;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

class TemplateTest extends ServiceTestBase {
    private final String queue = "sent-" + UUID.randomUUID();

    @Test
    void aMessageKeepsItsOptionsAndItsBuilderStaysAsItWas() {
        Message.Builder builder = Message.toQueue(queue).key("ann").priority(9).dedupId("once")
                .header("content-type", "application/vnd.order+json");
        long id = TEMPLATE.send(builder, List.of(1)).messageId();
        assertThat(TEMPLATE.sendAsync(builder, List.of(2)).join().duplicate()).isTrue();

        Delivery sent = take(queue, 1).get(0);
        assertThat(List.of(sent.id(), sent.text(), sent.key(), sent.priority(), sent.headers().get("content-type")))
                .isEqualTo(List.of(id, "[1]", "ann", 9, "application/vnd.order+json"));
        assertThat(builder.build().size()).isZero();
        assertThatIllegalArgumentException().isThrownBy(() -> TEMPLATE.send(queue, builder));
    }

    @Test
    void sendsWaitForTheCommit() {
        inTransaction(PROPAGATION_REQUIRED, status -> {
            TEMPLATE.send(queue, "held");
            TEMPLATE.sendAsync(queue, "held too").join();
            TEMPLATE.outsideTransactions().send(queue, "at once");
        });
        assertThat(allSent()).containsExactly("at once", "held", "held too");
    }

    @Test
    void aRollbackDropsOnlyItsOwnSends() {
        inTransaction(PROPAGATION_REQUIRED, outer -> {
            TEMPLATE.send(queue, "outer");
            TEMPLATE.executeInTransaction(batch -> batch.send(queue, "joined"));
            inTransaction(PROPAGATION_REQUIRES_NEW, inner -> TEMPLATE.send(queue, "inner"));
            outer.setRollbackOnly();
        });
        assertThat(allSent()).containsExactly("inner");
    }

    @Test
    void aRollbackToASavepointDropsWhatCameAfterIt() {
        Consumer<TransactionStatus> undone = nested -> {
            TEMPLATE.send(queue, "undone");
            nested.setRollbackOnly();
        };
        inTransaction(PROPAGATION_REQUIRED, outer -> {
            inTransaction(PROPAGATION_NESTED, undone);
            TEMPLATE.send(queue, "outer");
            inTransaction(PROPAGATION_NESTED, undone);
            inTransaction(PROPAGATION_NESTED, nested -> TEMPLATE.send(queue, "kept"));
        });
        assertThat(allSent()).containsExactly("outer", "kept");
    }

    @Test
    void aSendFromACallbackAfterTheCommitIsNotLost() {
        inTransaction(PROPAGATION_REQUIRED, status ->
                TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    @Override
                    public void afterCommit() {
                        TEMPLATE.send(queue, "after the commit");
                    }

                    @Override
                    public void afterCompletion(int outcome) {
                        TEMPLATE.send(queue, "after the end");
                    }
                }));
        assertThat(allSent()).containsExactlyInAnyOrder("after the commit", "after the end");
    }

    @Test
    void aRefusalAfterTheCommitReachesTheCaller() {
        assertThatExceptionOfType(SluiceException.BadRequest.class).isThrownBy(() ->
                inTransaction(PROPAGATION_REQUIRED, status -> {
                    TEMPLATE.send(queue, "fine");
                    TEMPLATE.send("no..name", "refused");
                }));
        assertThat(allSent()).isEmpty();
    }

    @Test
    void aTransactionThatOutgrowsTheLimitFailsBeforeItsCommit() {
        inTransaction(PROPAGATION_REQUIRED, status -> {
            for (int i = 0; i < 10_000; i++) {
                TEMPLATE.send(queue, "");
            }
            assertThatExceptionOfType(SluiceException.TooLarge.class).isThrownBy(() -> TEMPLATE.send(queue, ""));
            status.setRollbackOnly();
        });
        byte[] large = new byte[3 << 20];
        assertThatExceptionOfType(SluiceException.TooLarge.class).isThrownBy(() -> TEMPLATE.executeInTransaction(
                batch -> List.of(1, 2, 3, 4, 5, 6).forEach(i -> batch.send(queue, large))));
    }

    @Test
    void aBatchIsSentWholeOrNotAtAll() {
        assertThatIllegalStateException().isThrownBy(() -> TEMPLATE.executeInTransaction(batch -> {
            batch.send(queue, "dropped");
            throw new IllegalStateException();
        }));
        TEMPLATE.executeInTransaction(batch -> batch.send(queue, "one").send(Message.toQueue(queue), List.of(2)));
        assertThat(allSent()).containsExactly("one", "[2]");
    }

    private static void inTransaction(int propagation, Consumer<TransactionStatus> work) {
        TransactionTemplate transaction = new TransactionTemplate(SERVICE.getBean(PlatformTransactionManager.class));
        transaction.setPropagationBehavior(propagation);
        transaction.executeWithoutResult(work);
    }

    /** What is in the queue, up to a marker that is sent now. */
    private List<String> allSent() {
        CLIENT.publish(queue, "end");
        return Stream.generate(() -> take(queue, 1).get(0).text())
                .takeWhile(text -> !text.equals("end")).toList();
    }
}
