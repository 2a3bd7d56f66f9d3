import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.jms.JMSException;
import javax.jms.MessageListener;
import javax.jms.TextMessage;
import org.springframework.jms.listener.DefaultMessageListenerContainer;

/** What scenarios with Spring's listener containers share. */
public abstract class Listening extends Scenario {
    private final List<DefaultMessageListenerContainer> containers = new CopyOnWriteArrayList<>();

    /** An application's work on one message. */
    interface Handler {
        void handle(TextMessage message) throws JMSException, InterruptedException;
    }

    /** Makes a container that is transacted, as Spring Boot's are. */
    DefaultMessageListenerContainer container(String queue, String options, int threads, Handler handler) {
        DefaultMessageListenerContainer container = new DefaultMessageListenerContainer();
        container.setConnectionFactory(factory(options));
        container.setDestinationName(queue);
        container.setConcurrentConsumers(threads);
        container.setSessionTransacted(true);
        container.setErrorHandler(error -> { });
        container.setMessageListener((MessageListener) message -> {
            try {
                handler.handle((TextMessage) message);
            } catch (JMSException | InterruptedException e) {
                throw new IllegalStateException(e);
            }
        });
        containers.add(container);
        return container;
    }

    void listen(String queue, String options, int threads, Handler handler) {
        Spring.start(container(queue, options, threads, handler));
    }

    void stopListening() {
        containers.forEach(DefaultMessageListenerContainer::stop);
    }

    /** Waits until the queue's first finding has this cause, and returns the whole report. */
    String awaitFinding(String cause) throws Exception {
        URI uri = URI.create(System.getProperty("api") + "/v1/queues/" + name + "/explain");
        String report = "";
        for (long end = System.currentTimeMillis() + PATIENCE; System.currentTimeMillis() < end; Thread.sleep(500)) {
            try (var in = uri.toURL().openStream()) {
                report = new String(in.readAllBytes(), StandardCharsets.UTF_8);
            }
            if (report.replaceAll("\\s", "").contains("\"findings\":[{\"cause\":\"" + cause + "\"")) {
                return report;
            }
        }
        throw new AssertionError("no " + cause + " in " + report.substring(0, Math.min(report.length(), 3000)));
    }

    static void checkBetween(String what, double least, double most, double got) {
        check(least <= got && got <= most, what + " is " + got + ", want " + least + " to " + most);
    }

    static double now() {
        return System.nanoTime() / 1e9;
    }
}
