import java.util.*;
import javax.jms.*;
import javax.jms.Message;
import org.apache.activemq.*;

/** What a message carries. */
public class Messages extends Scenario {
    static final String AWKWARD = "nul \0, \u00e9, \u4e16, \ud83d\ude00";

    public void everyMessageTypeArrivesWhole() throws Exception { roundTrip(""); }
    public void compressedMessagesArriveWhole() throws Exception { roundTrip("jms.useCompression=true"); }
    public void anOlderProtocolVersionWorks() throws Exception { roundTrip("wireFormat.version=9"); }

    private void roundTrip(String options) throws Exception {
        Session session = session(options, AUTO);
        MessageProducer producer = session.createProducer(queue());
        byte[] noise = new byte[300_000];
        new Random(1).nextBytes(noise);
        BytesMessage bytes = session.createBytesMessage();
        bytes.writeBytes(noise);
        MapMessage map = session.createMapMessage();
        map.setDouble("price", 1.5);
        StreamMessage stream = session.createStreamMessage();
        stream.writeLong(7);
        for (Message message : List.of(session.createTextMessage(AWKWARD), session.createTextMessage(""),
                session.createTextMessage(), bytes, session.createBytesMessage(), map, stream,
                session.createObjectMessage("serialized"), session.createMessage()))
            producer.send(message);

        MessageConsumer consumer = session.createConsumer(queue());
        expect(consumer, AWKWARD, "", null);
        byte[] got = new byte[noise.length];
        BytesMessage gotBytes = (BytesMessage) next(consumer);
        equal((long) noise.length, gotBytes.getBodyLength());
        gotBytes.readBytes(got);
        equal(noise, got);
        equal(0L, ((BytesMessage) next(consumer)).getBodyLength());
        equal(1.5, ((MapMessage) next(consumer)).getDouble("price"));
        equal(7L, ((StreamMessage) next(consumer)).readLong());
        equal("serialized", ((ObjectMessage) next(consumer)).getObject());
        equal("ActiveMQMessage", next(consumer).getClass().getSimpleName());
    }

    public void propertiesKeepTheirTypes() throws Exception {
        Map<String, Object> properties = Map.of("flag", true, "b", (byte) -1, "s", (short) -2, "i", -3,
            "l", Long.MIN_VALUE, "f", 1.5f, "d", -2.25, "type", "\u00e9\u4e16", "long", "x".repeat(9000),
            "nested", Map.of("list", List.of(1, 2L)));
        Session session = session();
        Message sent = session.createMessage();
        for (var property : properties.entrySet()) sent.setObjectProperty(property.getKey(), property.getValue());
        session.createProducer(queue()).send(sent);
        Message got = next(session.createConsumer(queue()));
        Set<Object> names = new HashSet<>(Collections.list((Enumeration<?>) got.getPropertyNames()));
        names.remove("JMSXDeliveryCount"); // the 6.x client lists it
        equal(properties.keySet(), names);
        for (var property : properties.entrySet()) equal(property.getValue(), got.getObjectProperty(property.getKey()));
    }

    public void headersArriveAsSent() throws Exception {
        Session session = session();
        MessageConsumer consumer = session.createConsumer(queue());
        Message sent = session.createMessage();
        sent.setJMSCorrelationID(AWKWARD);
        sent.setJMSType("order");
        sent.setJMSReplyTo(topic("answers"));
        sent.setStringProperty("JMSXGroupID", "shop");
        sent.setIntProperty("JMSXGroupSeq", 3);
        session.createProducer(queue()).send(sent, DeliveryMode.NON_PERSISTENT, 7, 600_000);
        Message got = next(consumer);
        equal(headers(sent), headers(got));
        equal(1, got.getIntProperty("JMSXDeliveryCount"));
    }

    private static List<Object> headers(Message m) throws JMSException {
        return List.of(m.getJMSMessageID(), m.getJMSCorrelationID(), m.getJMSType(), m.getJMSReplyTo(),
            m.getJMSDestination(), m.getJMSDeliveryMode(), m.getJMSPriority(), m.getJMSTimestamp(),
            m.getJMSExpiration(), m.getJMSRedelivered(), m.getStringProperty("JMSXGroupID"),
            m.getIntProperty("JMSXGroupSeq"));
    }

    public void anExpiredMessageIsDeadLettered() throws Exception {
        Session session = session();
        Message brief = session.createTextMessage("brief");
        session.createProducer(queue()).send(brief, DeliveryMode.PERSISTENT, 4, 200);
        send(session, queue(), "lasting");
        Thread.sleep(500);
        expect(session.createConsumer(queue()), "lasting");
        equal(brief.getJMSExpiration(), deadLetter(brief.getJMSMessageID()).getLongProperty("originalExpiration"));
    }

    public void higherPrioritiesComeFirst() throws Exception {
        Session session = session();
        MessageProducer producer = session.createProducer(queue("priority." + name));
        for (int priority : new int[] {1, 9, 4})
            producer.send(session.createTextMessage("" + priority), DeliveryMode.PERSISTENT, priority, 0);
        expect(session.createConsumer(queue("priority." + name)), "9", "4", "1");
    }

    public void aScheduledMessageWaits() throws Exception {
        Session session = session();
        MessageConsumer consumer = session.createConsumer(queue());
        Message later = session.createTextMessage("later");
        later.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_DELAY, 1500);
        long start = System.currentTimeMillis();
        session.createProducer(queue()).send(later);
        expect(consumer, "later");
        check(System.currentTimeMillis() - start >= 1400, "it came early");
    }
}
