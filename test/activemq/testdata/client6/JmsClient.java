import jakarta.jms.BytesMessage;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Queue;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayDeque;
import java.util.Collections;
import java.util.Deque;
import java.util.Enumeration;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ActiveMQConnectionFactory;
import org.apache.activemq.ActiveMQSession;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;

/** A connection with one session, on which every step waits for the broker's answer. */
final class JmsClient implements Client {
    private static final Map<String, Integer> MODES = Map.of(
        "auto", Session.AUTO_ACKNOWLEDGE, "client", Session.CLIENT_ACKNOWLEDGE,
        "individual", ActiveMQSession.INDIVIDUAL_ACKNOWLEDGE, "transacted", Session.SESSION_TRANSACTED);
    private static final String OPTIONS = "?jms.alwaysSyncSend=true&jms.sendAcksAsync=false&jms.sendTimeout=20000"
        + "&jms.redeliveryPolicy.initialRedeliveryDelay=0&jms.redeliveryPolicy.redeliveryDelay=0";

    private final ActiveMQConnection connection;
    private final Session session;
    private final MessageProducer producer;
    private final Map<String, MessageConsumer> consumers = new HashMap<>();
    private final Deque<Message> browsed = new ArrayDeque<>();
    /** What each consumer has taken, by label. */
    private final Map<String, TreeMap<String, Message>> held = new HashMap<>();
    /** The stamp of each message that a JMS client of this program has sent, by label. */
    private final Map<String, String> sent;

    JmsClient(String address, String id, Step step, Map<String, String> sent) throws JMSException {
        this.sent = sent;
        var factory = new ActiveMQConnectionFactory("tcp://" + address + OPTIONS);
        factory.setClientID(id);
        factory.setUseCompression(step.has("compress"));
        factory.getRedeliveryPolicy().setMaximumRedeliveries(step.number("redeliveries", -1));
        connection = (ActiveMQConnection) factory.createConnection();
        connection.start();
        int mode = MODES.get(step.get("mode"));
        session = connection.createSession(mode == Session.SESSION_TRANSACTED, mode);
        producer = session.createProducer(null);
    }

    @Override
    public void perform(Step step) throws Exception {
        switch (step.verb()) {
            case "send" -> send(step);
            case "subscribe" -> subscribe(step);
            case "browse" -> browse(step);
            case "ack" -> ack(step);
            case "commit" -> session.commit();
            case "rollback" -> session.rollback();
            case "recover" -> session.recover();
            case "close" -> consumers.remove(step.get("as")).close();
            case "unsubscribe" -> session.unsubscribe(step.get("durable"));
            case "quit" -> connection.close();
            case "drop" -> connection.getTransport().narrow(Socket.class).close();
            default -> throw new IllegalArgumentException(step.verb());
        }
        if (step.verb().equals("rollback") || step.verb().equals("recover")) {
            held.values().forEach(Map::clear);
        }
    }

    private static Destination destination(String name) {
        return ActiveMQDestination.createDestination(name, ActiveMQDestination.QUEUE_TYPE);
    }

    private void send(Step step) throws JMSException {
        Message message = create(step.get("form"), step.get("body"));
        for (var option : step.options().entrySet()) {
            String value = option.getValue();
            switch (option.getKey()) {
                case "correlation-id" -> message.setJMSCorrelationID(value);
                case "type" -> message.setJMSType(value);
                case "reply-to" -> message.setJMSReplyTo(destination(value));
                case "amount", "JMSXGroupSeq" -> message.setIntProperty(option.getKey(), Integer.parseInt(value));
                case "label", "program", "colour", "JMSXGroupID" -> message.setStringProperty(option.getKey(), value);
                default -> { }
            }
        }
        int mode = step.has("persistent") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
        int priority = step.number("priority", Message.DEFAULT_PRIORITY);
        producer.send(destination(step.get("to")), message, mode, priority, step.number("ttl", 0));
        sent.put(step.get("label"), stamp(message));
    }

    private Message create(String form, String body) throws JMSException {
        switch (form) {
            case "bytes":
                BytesMessage bytes = session.createBytesMessage();
                bytes.writeBytes(body.getBytes(StandardCharsets.UTF_8));
                return bytes;
            case "map":
                MapMessage map = session.createMapMessage();
                map.setString("body", body);
                return map;
            default:
                return session.createTextMessage(body);
        }
    }

    private void subscribe(Step step) throws JMSException {
        Destination from = destination(step.get("from") + "?consumer.exclusive=" + step.has("exclusive")
            + "&consumer.priority=" + step.number("rank", 0)
            + (step.has("prefetch") ? "&consumer.prefetchSize=" + step.get("prefetch") : ""));
        String selector = step.get("selector");
        boolean noLocal = step.has("noLocal");
        consumers.put(step.get("as"), step.has("durable")
            ? session.createDurableSubscriber((Topic) from, step.get("durable"), selector, noLocal)
            : session.createConsumer(from, selector, noLocal));
        held.put(step.get("as"), new TreeMap<>());
    }

    private void browse(Step step) throws JMSException {
        try (var browser = session.createBrowser((Queue) destination(step.get("from")), step.get("selector"))) {
            Enumeration<?> messages = browser.getEnumeration();
            Collections.list(messages).forEach(message -> browsed.add((Message) message));
        }
    }

    private void ack(Step step) throws JMSException {
        TreeMap<String, Message> messages = held.get(step.get("as"));
        if (!messages.isEmpty()) {
            String label = step.has("oldest") ? messages.firstKey() : messages.lastKey();
            messages.remove(label).acknowledge();
        }
    }

    @Override
    public Map<String, String> receive(String consumer, long millis) throws Exception {
        Message message = consumer == null ? browsed.poll() : consumers.get(consumer).receive(millis);
        if (message == null) {
            return null;
        }
        if (consumer != null) {
            held.get(consumer).put(message.getStringProperty("label") + message.getJMSDestination(), message);
        }
        return describe((ActiveMQMessage) message);
    }

    private static String stamp(Message message) throws JMSException {
        return message.getJMSMessageID() + " " + message.getJMSTimestamp();
    }

    private Map<String, String> describe(ActiveMQMessage message) throws Exception {
        Map<String, Object> fields = new HashMap<>();
        for (String name : message.getProperties().keySet()) {
            Object value = message.getObjectProperty(name);
            fields.put(name, value instanceof String ? value : value + " (" + value.getClass().getSimpleName() + ")");
        }
        fields.put("class", message.getClass().getSimpleName());
        fields.put("body", body(message));
        fields.put("destination", message.getJMSDestination());
        fields.put("original-destination", message.getOriginalDestination());
        fields.put("reply-to", message.getJMSReplyTo());
        fields.put("correlation-id", message.getJMSCorrelationID());
        fields.put("type", message.getJMSType());
        fields.put("priority", message.getJMSPriority());
        fields.put("persistent", message.isPersistent());
        fields.put("expires", message.getJMSExpiration());
        fields.put("redelivered", message.getJMSRedelivered());
        fields.put("deliveries", message.getIntProperty("JMSXDeliveryCount"));
        fields.put("JMSXGroupID", message.getGroupID());
        fields.put("JMSXGroupSeq", message.getGroupSequence());
        fields.put("JMSXGroupFirstForConsumer", message.getBooleanProperty("JMSXGroupFirstForConsumer"));
        fields.put("JMSXProducerTXID", message.getStringProperty("JMSXProducerTXID"));
        fields.put("stamped-as-sent", stamp(message).equals(sent.get(message.getStringProperty("label"))));
        Map<String, String> described = new HashMap<>();
        fields.forEach((name, value) -> {
            if (value != null) {
                described.put(name, value.toString());
            }
        });
        return described;
    }

    private static String body(Message message) throws JMSException {
        if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            return new String(body, StandardCharsets.UTF_8);
        }
        return message instanceof MapMessage map ? map.getString("body") : ((TextMessage) message).getText();
    }
}
