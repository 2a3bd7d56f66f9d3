import java.util.Collections;
import javax.jms.Destination;
import javax.jms.JMSException;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.command.ActiveMQMessage;

/** Virtual destinations, which activemq.xml and routed.yaml set up alike, and durable subscriptions' selectors. */
public class Routed extends Scenario {
    private static void send(Session session, Destination to, String colour, int amount) throws JMSException {
        Message message = session.createTextMessage(colour);
        message.setStringProperty("colour", colour);
        message.setIntProperty("amount", amount);
        session.createProducer(to).send(message);
    }

    public void compositeQueueForwardsToQueuesAndTopicsByFilter() throws Exception {
        Session session = session();
        final MessageConsumer audit = session.createConsumer(topic("routed.audit.*"));
        send(session, queue("routed.in"), "small", 1);
        send(session, queue("routed.in"), "large", 100);
        Message text = session.createTextMessage("text");
        text.setStringProperty("amount", "500");
        session.createProducer(queue("routed.in")).send(text);
        send(session, queue("routed.in"), "last", 100);
        expect(session.createConsumer(queue("routed.all")), "small", "large", "text");
        MessageConsumer large = session.createConsumer(queue("routed.large"));
        ActiveMQMessage copy = (ActiveMQMessage) expect(large, "large", "last");
        equal(queue("routed.large"), copy.getJMSDestination());
        equal(queue("routed.in"), copy.getOriginalDestination());
        equal(topic("routed.audit.eu"), expect(audit, "small", "large").getJMSDestination());
        expectNothing(session.createConsumer(queue("routed.in")));
    }

    public void selectorAwareQueueStoresOnlyWhatIsWanted() throws Exception {
        Session session = session();
        MessageConsumer red = session.createConsumer(queue("Sub.a.Paints.eu"), "colour = 'red'");
        send(session, topic("Paints.eu"), "blue", 1);
        send(session, topic("Paints.eu"), "red", 1);
        expect(red, "red");
        red.close();
        expectNothing(session.createConsumer(queue("Sub.a.Paints.eu")));
    }

    public void wildcardOfVirtualTopicGetsWhatCameWhileItWasAway() throws Exception {
        Session session = session();
        session.createConsumer(queue("Consumer.a.VirtualTopic.builds.>")).close();
        send(session, topic("VirtualTopic.builds.one"), "one");
        send(session, topic("VirtualTopic.builds.two.more"), "two");
        MessageConsumer consumer = session.createConsumer(queue("Consumer.a.VirtualTopic.builds.>"));
        ActiveMQMessage last = (ActiveMQMessage) expect(consumer, "one", "two");
        equal(queue("Consumer.a.VirtualTopic.builds.>"), last.getJMSDestination());
        equal(topic("VirtualTopic.builds.two.more"), last.getOriginalDestination());
        send(session, topic("VirtualTopic.builds"), "bare");
        expect(consumer, "bare");
    }

    public void durableSubscriptionStoresOnlyWhatItsSelectorWants() throws Exception {
        ActiveMQConnection connection = connect("jms.clientID=" + name);
        Session session = connection.createSession(false, AUTO);
        session.createDurableSubscriber(topic("routed.narrow"), "s", "colour = 'red'", false).close();
        // On Sluice these would pass the subscription's store_limit, and be refused.
        for (String colour : Collections.nCopies(100, "blue")) {
            send(session, topic("routed.narrow"), colour, 1);
        }
        send(session, topic("routed.narrow"), "red", 1);
        expect(session.createDurableSubscriber(topic("routed.narrow"), "s", "colour = 'red'", false), "red");
    }

    public void newSelectorEmptiesDurableSubscription() throws Exception {
        Session session = connect("jms.clientID=" + name).createSession(false, AUTO);
        session.createDurableSubscriber(topic(), "s", "amount > 0", false).close();
        send(session, topic(), "before", 5);
        MessageConsumer consumer = session.createDurableSubscriber(topic(), "s", "amount > 1", false);
        send(session, topic(), "after", 5);
        expect(consumer, "after");
    }
}
