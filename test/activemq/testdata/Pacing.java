import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.MessageConsumer;
import org.apache.activemq.ActiveMQMessageConsumer;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** What the node can tell of a consumer from the wire alone. */
public class Pacing extends Listening {
    public void aLoopThatNeverWaitsFindsTheWholeBacklog() throws Exception {
        fill(queue(), 500);
        var consumer = (ActiveMQMessageConsumer) session().createConsumer(queue());
        eventually("its buffer is filled", () -> consumer.getMessageSize() == 500);
        int count = 0;
        while (consumer.receiveNoWait() != null) {
            count++;
        }
        equal(500, count);
    }

    /** A busy machine can make a short receive miss on any broker, so only growth step by step is a failure. */
    public void aBatchOfShortReceivesIsNotCutShort() throws Exception {
        fill(queue(), 500);
        var consumer = (ActiveMQMessageConsumer) session("", TRANSACTED).createConsumer(queue());
        int taken = consumer.receive(50) == null ? 0 : 1;
        eventually("the rest is in its buffer", () -> consumer.getMessageSize() == 500 - taken);
    }

    public void aBatchOfLongReceivesIsNotCutShort() throws Exception {
        fill(queue(), 500);
        MessageConsumer consumer = session("", CLIENT).createConsumer(queue());
        for (int i = 0; i < 500; i++) {
            expect(consumer, "" + i);
        }
    }

    public void longJobsSpreadOverLateTransactedListeners() throws Exception {
        spreadLongJobs(true);
    }

    public void longJobsSpreadOverLateListenersThatAckOnReceipt() throws Exception {
        spreadLongJobs(false);
    }

    private DefaultMessageListenerContainer longJobs(int threads, boolean transacted, AtomicInteger begun) {
        var container = container(name, "", threads, message -> {
            begun.incrementAndGet();
            Thread.sleep(1500);
        });
        container.setSessionTransacted(transacted);
        Spring.start(container);
        return container;
    }

    private void spreadLongJobs(boolean transacted) throws Exception {
        AtomicInteger early = new AtomicInteger();
        AtomicInteger late = new AtomicInteger();
        var first = longJobs(1, transacted, early);
        // On a busy machine a new consumer may take too long to call receive, so the jobs come after it has.
        eventually("it has subscribed", first::isRegisteredWithDestination);
        Thread.sleep(1500);
        fill(queue(), 24);
        eventually("its third job has begun", () -> early.get() >= 3);
        longJobs(7, transacted, late);
        eventually("all have begun", () -> early.get() + late.get() == 24);
        stopListening();
        checkBetween("the jobs of the first listener", 3, 7, early.get());
    }

    public void explainFindsTheSynchronizedListener() throws Exception {
        fill(queue(), 3000);
        Object lock = new Object();
        listen(name, "", 100, message -> {
            synchronized (lock) {
                Thread.sleep(50);
            }
        });
        String report = awaitFinding("serialized_handler");
        stopListening();
        check(report.contains("`synchronized`") && !report.contains("sluice consume"), report);
    }

    public void explainFindsAStuckListener() throws Exception {
        fill(queue(), 50);
        AtomicBoolean first = new AtomicBoolean(true);
        listen(name, "", 4, message -> Thread.sleep(first.getAndSet(false) ? 2 * PATIENCE : 10));
        String report = awaitFinding("stuck_consumer");
        stopListening();
        check(report.contains("sluice connection close") && !report.contains("--ack-timeout"), report);
    }
}
