import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.springframework.boot.SpringBootConfiguration;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.jms.annotation.JmsListener;
import org.springframework.jms.core.JmsTemplate;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.SendTo;

/** An ordinary Spring Boot application. Only its broker-url knows which broker it has. */
@SpringBootConfiguration(proxyBeanMethods = false)
@EnableAutoConfiguration
public class Shop {
    final BlockingQueue<Object> urgent = new LinkedBlockingQueue<>();
    final List<Integer> paymentAttempts = new CopyOnWriteArrayList<>();
    final CountDownLatch firstOrders = new CountDownLatch(50);
    final JmsTemplate template;

    Shop(JmsTemplate template) {
        this.template = template;
    }

    @JmsListener(destination = "tickets", selector = "urgent = TRUE")
    void escalate(Map<String, Object> ticket) {
        urgent.add(ticket);
    }

    @JmsListener(destination = "quotes", concurrency = "3")
    String quote(String item) {
        return item + " costs 3";
    }

    /** The template joins the listener's transaction, so a failure takes the receipt back. */
    @JmsListener(destination = "payments")
    void pay(String payment, @Header("JMSXDeliveryCount") int attempt) {
        paymentAttempts.add(attempt);
        template.convertAndSend("receipts", payment + " at attempt " + attempt);
        if (payment.equals("forged") || attempt == 1) {
            throw new IllegalStateException("declined");
        }
    }

    @JmsListener(destination = "orders", concurrency = "4")
    @SendTo("shipped")
    String ship(String order) {
        firstOrders.countDown();
        return order;
    }
}
