import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TextMessage;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** Retries, rates and breakers that come from retries.yaml alone. */
public class Retries extends Listening {
    private static final String GIVES_UP = "jms.redeliveryPolicy.maximumRedeliveries=0";

    private final List<Double> calls = new CopyOnWriteArrayList<>();

    private void fail(TextMessage message) {
        calls.add(now());
        throw new IllegalStateException("the partner is down");
    }

    public void aPolicyRetriesWhatTheClientGivesUp() throws Exception {
        List<String> seen = new CopyOnWriteArrayList<>();
        List<String> ids = new CopyOnWriteArrayList<>();
        for (String queue : List.of(name, name + ".retry")) {
            listen(queue, GIVES_UP, 1, message -> {
                seen.add(queue.substring(name.length()) + message.getIntProperty("JMSXDeliveryCount"));
                ids.add(message.getJMSMessageID());
                fail(message);
            });
        }
        send(session(), queue(), "job");
        eventually("the first attempt", () -> !ids.isEmpty());
        deadLetter(ids.get(0));
        equal(List.of("1", ".retry2", ".retry3"), seen);
        stopListening();
    }

    public void aContainerWithNoCacheKeepsTheBackoff() throws Exception {
        send(session(), queue(), "job");
        var container = container(name, "", 1, this::fail);
        container.setCacheLevel(DefaultMessageListenerContainer.CACHE_NONE);
        Spring.start(container);
        eventually("three attempts", () -> calls.size() >= 3);
        stopListening();
        checkBetween("the first wait", 0.5, PATIENCE, calls.get(1) - calls.get(0));
        checkBetween("the second wait", 1, PATIENCE, calls.get(2) - calls.get(1));
    }

    public void rollbacksKeepToADeliveryQuota() throws Exception {
        fill(queue(), 10);
        double began = now();
        listen(name, Acks.QUICK, 3, this::fail);
        eventually("nine calls", () -> calls.size() >= 9);
        stopListening();
        checkBetween("the time for nine calls at 2/s", 4, PATIENCE, calls.get(8) - began);
    }

    public void rollbacksOpenABreaker() throws Exception {
        fill(queue(), 1);
        listen(name, Acks.QUICK, 1, this::fail);
        awaitFinding("breaker_open");
        eventually("the probe", () -> calls.size() >= 5);
        stopListening();
        checkBetween("the wait for the probe", 2, PATIENCE, calls.get(4) - calls.get(3));
    }

    public void aNotificationServiceKeepsItsMerchantsApart() throws Exception {
        Session session = session("", TRANSACTED);
        MessageProducer producer = session.createProducer(queue("notify"));
        Map<String, Integer> payments = Map.of("large", 35, "small", 3, "down", 12);
        for (var merchant : payments.entrySet()) {
            for (int i = 0; i < merchant.getValue(); i++) {
                TextMessage payment = session.createTextMessage(merchant.getKey() + i);
                payment.setStringProperty("merchant", merchant.getKey());
                producer.send(payment);
            }
        }
        session.commit();

        Map<String, Double> notified = new ConcurrentHashMap<>();
        Set<String> retried = ConcurrentHashMap.newKeySet();
        AtomicInteger failures = new AtomicInteger();
        Handler notify = payment -> {
            // The outage lasts until the others have had all theirs.
            boolean outage = !notified.containsKey("large34");
            if (outage && payment.getStringProperty("merchant").equals("down")) {
                failures.incrementAndGet();
                throw new IllegalStateException("503");
            }
            notified.put(payment.getText(), now());
        };
        double began = now();
        listen("notify", GIVES_UP, 5, notify);
        listen("notify.retry", GIVES_UP, 2, payment -> {
            retried.add(payment.getStringProperty("merchant"));
            notify.handle(payment);
        });
        eventually("every payment is notified", () -> notified.size() == 50);
        stopListening();

        double outage = notified.get("large34") - began;
        checkBetween("the time for 35 at 10/s after a burst of 5", 3, PATIENCE, outage);
        check(notified.get("small2") < notified.get("large34"), "the small merchant waited for the large one");
        checkBetween("the calls to the merchant that is down", 4, 4 + 7 + outage, failures.get());
        equal(Set.of("down"), retried);
    }

    public void explainFindsFailingListeners() throws Exception {
        fill(queue(), 200);
        listen(name, "", 20, this::fail);
        String report = awaitFinding("failing_handlers");
        stopListening();
        check(!report.contains("prefetch_hoarding"), report);
    }
}
