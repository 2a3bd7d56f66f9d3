import jakarta.jms.ConnectionFactory;
import jakarta.jms.Message;
import jakarta.jms.TextMessage;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.messaginghub.pooled.jms.JmsPoolConnectionFactory;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.jms.core.JmsTemplate;

/** Uses the shop, has its node killed under load, and uses it again. Arguments: the URL and a number of orders. */
public final class ShopDay extends Scenario {
    private final Shop shop;
    private final JmsTemplate template;

    private ShopDay(Shop shop) {
        this.shop = shop;
        template = shop.template;
    }

    public static void main(String[] args) {
        var application = new SpringApplicationBuilder(Shop.class).properties(
            "spring.activemq.broker-url=" + args[0], "spring.activemq.pool.enabled=true",
            "spring.activemq.pool.max-connections=2", "spring.jms.template.receive-timeout=" + PATIENCE,
            "spring.main.banner-mode=off", "logging.level.root=off");
        try (var context = application.run()) {
            equal(JmsPoolConnectionFactory.class, context.getBean(ConnectionFactory.class).getClass());
            ShopDay day = new ShopDay(context.getBean(Shop.class));
            day.useEveryListener();
            day.shipThroughKill(Integer.parseInt(args[1]));
            day.useEveryListener();
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            System.exit(1);
        }
        System.exit(0);
    }

    private void useEveryListener() throws Exception {
        selectsAndConverts();
        replies();
        retriesInTransaction();
    }

    private void selectsAndConverts() throws Exception {
        for (boolean urgent : new boolean[] {false, true}) {
            template.convertAndSend("tickets", Map.of("urgent", urgent), message -> {
                message.setBooleanProperty("urgent", urgent);
                return message;
            });
        }
        equal(Map.of("urgent", true), shop.urgent.poll(PATIENCE, TimeUnit.MILLISECONDS));
        equal(Map.of("urgent", false), template.receiveAndConvert("tickets"));
    }

    private void replies() throws Exception {
        for (int i = 0; i < 10; i++) {
            String item = "item " + i;
            equal(item + " costs 3", text(template.sendAndReceive("quotes", s -> s.createTextMessage(item))));
        }
    }

    private void retriesInTransaction() throws Exception {
        shop.paymentAttempts.clear();
        template.convertAndSend("payments", "forged");
        Message dead = template.receiveSelected("ActiveMQ.DLQ", "dlqDeliveryFailureCause LIKE '%redelivery policy%'");
        equal("forged", ((TextMessage) dead).getText());
        template.convertAndSend("payments", "honest");
        equal("honest at attempt 2", template.receiveAndConvert("receipts"));
        equal(List.of(1, 2, 3, 4, 5, 6, 7, 1, 2), shop.paymentAttempts);
    }

    private void shipThroughKill(int orders) throws Exception {
        final var sending = CompletableFuture.runAsync(
            () -> IntStream.range(0, orders).forEach(order -> template.convertAndSend("orders", "" + order)));
        check(shop.firstOrders.await(PATIENCE, TimeUnit.MILLISECONDS), "no orders came");
        System.out.println("busy");
        check(System.in.read() < 0, "the test closes the input when it has killed the node");
        sending.get();
        eventually("every order is shipped", () -> count("shipped") >= orders);
    }

    private int count(String queue) {
        return template.browse(queue, (session, browser) -> {
            Enumeration<?> messages = browser.getEnumeration();
            return Collections.list(messages).size();
        });
    }
}
