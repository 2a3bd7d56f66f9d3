import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import javax.jms.BytesMessage;
import javax.jms.Connection;
import javax.jms.DeliveryMode;
import javax.jms.JMSException;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageProducer;
import javax.jms.ObjectMessage;
import javax.jms.Session;
import javax.jms.StreamMessage;
import javax.jms.TextMessage;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ActiveMQQueue;
import org.apache.activemq.command.ActiveMQTopic;

/**
 * With "fill URL", stores every kind of message in ActiveMQ, and prints all that a client can see of each.
 * With "read URL", prints the same of what a broker delivers.
 */
public final class Migrated {
    private static final String WILDCARD = "Consumer.w.VirtualTopic.all.>";
    private static final List<String> QUEUES = List.of(
        "all.kinds", "all.in", "all.copy", "all.to do@eu", "Consumer.a.VirtualTopic.all.news", "ActiveMQ.DLQ");
    private static final ActiveMQTopic PRICES = new ActiveMQTopic("all.prices");
    private static final String DEAR = "price > 1";
    private static final long HOUR = 3_600_000;
    private static final long QUIET = 1000;

    private final ActiveMQConnectionFactory factory;
    private final Session session;
    private final MessageProducer producer;

    private Migrated(String url) throws JMSException {
        factory = new ActiveMQConnectionFactory("old", "old password", url);
        factory.setTrustAllPackages(true);
        factory.getRedeliveryPolicy().setMaximumRedeliveries(0);
        Connection connection = factory.createConnection();
        connection.setClientID("all:app");
        connection.start();
        session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        producer = session.createProducer(null);
    }

    public static void main(String[] args) {
        try {
            Migrated migrated = new Migrated(args[1]);
            if (args[0].equals("fill")) {
                migrated.fill();
            } else {
                migrated.read();
            }
            System.exit(0);
        } catch (JMSException | RuntimeException e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private void fill() throws JMSException {
        sendEachKind();
        producer.send(new ActiveMQQueue("all.in"), session.createTextMessage("forwarded"));
        producer.send(new ActiveMQQueue("all.to do@eu"), session.createTextMessage("named"));
        session.createConsumer(new ActiveMQQueue("Consumer.a.VirtualTopic.all.news")).close();
        producer.send(new ActiveMQTopic("VirtualTopic.all.news"), session.createTextMessage("virtual"));
        session.createConsumer(new ActiveMQQueue(WILDCARD)).close();
        producer.send(new ActiveMQTopic("VirtualTopic.all.sport"), session.createTextMessage("wild"));
        poison();
        for (String queue : QUEUES) {
            Enumeration<?> messages = session.createBrowser(new ActiveMQQueue(queue)).getEnumeration();
            while (messages.hasMoreElements()) {
                print(queue, (Message) messages.nextElement());
            }
        }
        System.out.println(WILDCARD + " wild");

        session.createDurableSubscriber(PRICES, "dear", DEAR, false).close();
        session.createDurableSubscriber(PRICES, "unnamed").close();
        for (int price = 0; price < 4; price++) {
            Message message = session.createTextMessage("price " + price);
            message.setIntProperty("price", price);
            producer.send(PRICES, message);
            if (price > 1) {
                print("dear", message);
            }
        }
    }

    private void sendEachKind() throws JMSException {
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(new byte[] {0, -1, 2});
        MapMessage map = session.createMapMessage();
        map.setLong("n", 7);
        StreamMessage stream = session.createStreamMessage();
        stream.writeDouble(1.5);
        Message typed = session.createTextMessage("caf\u00e9 \ud83d\ude00");
        Object[] values = {true, (byte) 1, (short) 2, 3, 4L, 5.5f, 6.5, "seven"};
        for (int i = 0; i < values.length; i++) {
            typed.setObjectProperty("p" + i, values[i]);
        }
        typed.setJMSCorrelationID("c-1");
        typed.setJMSType("invoice");
        typed.setJMSReplyTo(new ActiveMQTopic("answers"));

        ActiveMQQueue queue = new ActiveMQQueue("all.kinds");
        producer.send(queue, typed, DeliveryMode.PERSISTENT, 9, HOUR);
        int sequence = 0;
        for (Message message : List.of(bytes, map, stream, session.createObjectMessage(new ArrayList<>(List.of("x"))),
                session.createMessage(), session.createTextMessage(), session.createTextMessage(""))) {
            message.setStringProperty("JMSXGroupID", "g");
            message.setIntProperty("JMSXGroupSeq", ++sequence);
            producer.send(queue, message);
        }
        Connection compressing = factory.createConnection();
        ((org.apache.activemq.ActiveMQConnection) compressing).setUseCompression(true);
        Session other = compressing.createSession(false, Session.AUTO_ACKNOWLEDGE);
        other.createProducer(queue).send(other.createTextMessage("z".repeat(100)), DeliveryMode.PERSISTENT, 2, 0);
        producer.send(queue, session.createTextMessage("light"), DeliveryMode.NON_PERSISTENT, 1, 0);
    }

    private void poison() throws JMSException {
        ActiveMQQueue queue = new ActiveMQQueue("all.poisoned");
        producer.send(queue, session.createTextMessage("poison"), DeliveryMode.PERSISTENT, 4, HOUR);
        Connection connection = factory.createConnection();
        connection.start();
        Session failing = connection.createSession(true, Session.SESSION_TRANSACTED);
        failing.createConsumer(queue).receive();
        failing.rollback();
        connection.close();
    }

    private void read() throws JMSException {
        List<MessageConsumer> consumers = new ArrayList<>();
        for (String queue : QUEUES) {
            consumers.add(session.createConsumer(new ActiveMQQueue(queue)));
        }
        MessageConsumer wild = session.createConsumer(new ActiveMQQueue(WILDCARD));
        MessageConsumer dear = session.createDurableSubscriber(PRICES, "dear", DEAR, false);
        for (int i = 0; i < QUEUES.size(); i++) {
            printAll(QUEUES.get(i), consumers.get(i));
        }
        System.out.println(WILDCARD + " " + ((TextMessage) wild.receive(10 * QUIET)).getText());
        printAll("dear", dear);
    }

    private static void printAll(String source, MessageConsumer consumer) throws JMSException {
        for (Message message = consumer.receive(10 * QUIET); message != null; message = consumer.receive(QUIET)) {
            print(source, message);
        }
    }

    private static void print(String source, Message message) throws JMSException {
        Map<String, String> properties = new TreeMap<>();
        for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
            Object value = message.getObjectProperty((String) name);
            properties.put((String) name, value.getClass().getSimpleName() + ":" + value);
        }
        ActiveMQMessage own = (ActiveMQMessage) message;
        System.out.println(Arrays.asList(source, message.getJMSMessageID(), message.getJMSDestination(),
            own.getOriginalDestination(), message.getJMSTimestamp(), message.getJMSExpiration(),
            message.getJMSPriority(), message.getJMSDeliveryMode(),
            message.getJMSCorrelationID(), message.getJMSType(), message.getJMSReplyTo(),
            own.getGroupID(), own.getGroupSequence(),
            properties, message.getClass().getSimpleName(), body(message)));
    }

    private static Object body(Message message) throws JMSException {
        if (message instanceof TextMessage text) {
            return text.getText() == null ? null : Arrays.toString(text.getText().chars().toArray());
        } else if (message instanceof BytesMessage bytes) {
            byte[] all = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(all);
            return Arrays.toString(all);
        } else if (message instanceof MapMessage map) {
            return map.getObject("n");
        } else if (message instanceof StreamMessage stream) {
            return stream.readObject();
        } else if (message instanceof ObjectMessage object) {
            return object.getObject();
        }
        return null;
    }
}
