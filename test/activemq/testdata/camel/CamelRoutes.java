import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.camel.CamelContext;
import org.apache.camel.ProducerTemplate;
import org.apache.camel.builder.LambdaRouteBuilder;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.activemq.ActiveMQComponent;
import org.apache.camel.impl.DefaultCamelContext;

/** Camel's routes from and to the broker. */
public class CamelRoutes extends Scenario {
    private static final CamelContext CAMEL = start();

    private final ProducerTemplate template = CAMEL.createProducerTemplate();

    private static CamelContext start() {
        ActiveMQComponent component = new ActiveMQComponent();
        component.setConnectionFactory(new ActiveMQConnectionFactory(usualUrl + "?" + Acks.QUICK));
        component.setRequestTimeout(PATIENCE);
        CamelContext camel = new DefaultCamelContext();
        camel.addComponent("activemq", component);
        camel.start();
        return camel;
    }

    private static synchronized void add(LambdaRouteBuilder routes) throws Exception {
        RouteBuilder.addRoutes(CAMEL, routes);
    }

    public void transactedRouteTakesBackWhatItSentAndGivesUpOnPoison() throws Exception {
        AtomicInteger attempts = new AtomicInteger();
        add(r -> r.from("activemq:" + name + "?transacted=true")
            .setHeader("attempt", attempts::incrementAndGet)
            .setBody(r.simple("${body} at attempt ${header.attempt}"))
            .to("activemq:" + name + ".out?transacted=true")
            .filter(r.simple("${body} startsWith 'poison' || ${header.attempt} < 10"))
            .throwException(new IllegalStateException("not yet")));
        send(session(), queue(), "poison", "slow");
        var out = session().createConsumer(queue(name + ".out"));
        expect(out, "slow at attempt 10"); // poison has seven
        expectNothing(out);
        expect(session().createConsumer(queue("ActiveMQ.DLQ")), "poison");
    }

    public void inOutRepliesOnTemporaryQueue() throws Exception {
        requestSideBySide("");
    }

    public void inOutRepliesOnExclusiveQueue() throws Exception {
        requestSideBySide("?replyToType=Exclusive&replyTo=" + name + ".replies");
    }

    /** Camel subscribes again and again, with a selector of the correlation ids that it awaits. */
    public void inOutRepliesOnSharedQueue() throws Exception {
        requestSideBySide("?replyToType=Shared&receiveTimeout=100&replyTo=" + name + ".replies");
    }

    public void inOutCorrelatesByMessageId() throws Exception {
        requestSideBySide("?useMessageIDAsCorrelationID=true");
    }

    private void requestSideBySide(String options) throws Exception {
        add(r -> r.from("activemq:" + name + "?concurrentConsumers=3").transform(r.simple("re: ${body}")));
        List<Future<String>> replies = new ArrayList<>();
        for (int i = 0; i < 20; i++) {
            replies.add(template.asyncRequestBody("activemq:" + name + options, "" + i, String.class));
        }
        for (int i = 0; i < replies.size(); i++) {
            equal("re: " + i, replies.get(i).get(PATIENCE, TimeUnit.MILLISECONDS));
        }
    }

    public void routeSplitsIntoVirtualTopic() throws Exception {
        String topic = "VirtualTopic." + name;
        var large = session().createConsumer(queue("Consumer.large." + topic), "size > 1");
        add(r -> r.from("activemq:" + name).split(r.body().tokenize(","))
            .setHeader("size", r.bodyAs(String.class).method("length")).to("activemq:topic:" + topic));
        template.sendBody("activemq:" + name, "a,bb,c,ddd");
        expect(large, "bb", "ddd");
    }
}
