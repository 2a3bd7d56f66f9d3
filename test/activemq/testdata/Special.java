import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import javax.jms.DeliveryMode;
import javax.jms.Destination;
import javax.jms.MapMessage;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.MessageFormatException;
import javax.jms.MessageProducer;
import javax.jms.Session;
import javax.jms.TemporaryQueue;
import org.apache.activemq.ActiveMQConnection;
import org.apache.activemq.ScheduledMessage;
import org.apache.activemq.advisory.AdvisorySupport;
import org.apache.activemq.advisory.ConsumerEvent;
import org.apache.activemq.advisory.ConsumerEventSource;
import org.apache.activemq.advisory.ConsumerStartedEvent;
import org.apache.activemq.advisory.DestinationSource;
import org.apache.activemq.advisory.ProducerEvent;
import org.apache.activemq.advisory.ProducerEventSource;
import org.apache.activemq.command.ActiveMQDestination;
import org.apache.activemq.command.ActiveMQMessage;
import org.apache.activemq.command.ConnectionInfo;
import org.apache.activemq.command.RemoveInfo;

/** The scheduler, the statistics plugin and the advisories. */
public class Special extends Scenario {
    private static final String JOB = ScheduledMessage.AMQ_SCHEDULED_ID;

    private static <T> T take(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE, TimeUnit.MILLISECONDS);
        check(event != null, "no event came");
        return event;
    }

    private static Object structure(Message advisory) {
        return ((ActiveMQMessage) advisory).getDataStructure();
    }

    private static MessageConsumer ask(Session session, Destination to, Message request, String selector)
            throws Exception {
        TemporaryQueue replies = session.createTemporaryQueue();
        MessageConsumer consumer = session.createConsumer(replies, selector);
        request.setJMSReplyTo(replies);
        session.createProducer(to).send(request);
        return consumer;
    }

    public void aJobRepeatsWithNewIds() throws Exception {
        Session session = session();
        Message tick = session.createTextMessage("tick");
        tick.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_PERIOD, 200);
        tick.setIntProperty(ScheduledMessage.AMQ_SCHEDULED_REPEAT, 1);
        MessageConsumer consumer = session.createConsumer(topic());
        session.createProducer(topic()).send(tick);
        Message first = expect(consumer, "tick");
        Message second = expect(consumer, "tick");
        expectNothing(consumer);
        check(!first.getJMSMessageID().equals(second.getJMSMessageID()), "the two have one id");
        check(first.getStringProperty(JOB).equals(second.getStringProperty(JOB)), "the two are of different jobs");
        equal(false, first.propertyExists(ScheduledMessage.AMQ_SCHEDULED_PERIOD));

        tick.setIntProperty(ScheduledMessage.AMQ_SCHEDULED_REPEAT, 1001);
        refused(MessageFormatException.class, () -> session.createProducer(topic()).send(tick));
    }

    public void aBrowsedJobIsRemoved() throws Exception {
        Session session = session();
        Message payment = session.createTextMessage("payment");
        payment.setLongProperty(ScheduledMessage.AMQ_SCHEDULED_DELAY, 600_000);
        payment.setStringProperty("scenario", name);
        session.createProducer(queue()).send(payment);

        Destination management = topic(ScheduledMessage.AMQ_SCHEDULER_MANAGEMENT_DESTINATION);
        Message browse = session.createMessage();
        browse.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION, ScheduledMessage.AMQ_SCHEDULER_ACTION_BROWSE);
        String own = "scenario = '" + name + "'";
        Message job = expect(ask(session, management, browse, own), "payment");
        equal(600_000L, job.getLongProperty(ScheduledMessage.AMQ_SCHEDULED_DELAY));
        equal(queue(), ((ActiveMQMessage) job).getOriginalDestination());

        Message remove = session.createMessage();
        remove.setStringProperty(ScheduledMessage.AMQ_SCHEDULER_ACTION, ScheduledMessage.AMQ_SCHEDULER_ACTION_REMOVE);
        remove.setStringProperty(JOB, job.getStringProperty(JOB));
        session.createProducer(management).send(remove);
        expectNothing(ask(session, management, browse, own));
    }

    public void statisticsAreAnswered() throws Exception {
        Session session = session();
        session.createProducer(queue()).send(session.createTextMessage("a"));
        MapMessage reply = (MapMessage) next(
            ask(session, queue("ActiveMQ.Statistics.Destination." + name), session.createMessage(), null));
        equal("queue://" + name, reply.getString("destinationName"));
        equal(1L, reply.getObject("size"));
        equal(1L, reply.getObject("enqueueCount"));
        equal(1L, reply.getObject("producerCount"));
        equal(0L, reply.getObject("consumerCount"));
    }

    public void aDestinationSourceListsWhatExistsAndWhatComes() throws Exception {
        Session session = session();
        send(session, queue(), "a");
        DestinationSource source = connect("").getDestinationSource();
        eventually("the queue is listed", () -> source.getQueues().contains(queue()));
        send(session, topic(), "a");
        TemporaryQueue temporary = session.createTemporaryQueue();
        eventually("both are listed",
            () -> source.getTopics().contains(topic()) && source.getTemporaryQueues().contains(temporary));
        temporary.delete();
        eventually("it has gone", () -> !source.getTemporaryQueues().contains(temporary));
    }

    public void aConsumerEventSourceCounts() throws Exception {
        Session session = session();
        session.createConsumer(queue(), "a = 1");
        BlockingQueue<ConsumerEvent> events = new LinkedBlockingQueue<>();
        ConsumerEventSource source = new ConsumerEventSource(connect(""), queue());
        source.setConsumerListener(events::add);
        source.start();
        equal("a = 1", ((ConsumerStartedEvent) take(events)).getConsumerInfo().getSelector());
        session.createConsumer(queue()).close();
        ConsumerEvent started = take(events);
        ConsumerEvent stopped = take(events);
        equal(2, started.getConsumerCount());
        equal(1, stopped.getConsumerCount());
        equal(started.getConsumerId(), stopped.getConsumerId());
    }

    public void aProducerEventSourceCounts() throws Exception {
        Session session = session();
        session.createProducer(topic());
        BlockingQueue<ProducerEvent> events = new LinkedBlockingQueue<>();
        ProducerEventSource source = new ProducerEventSource(connect(""), topic());
        source.setProducerListener(events::add);
        source.start();
        equal(1, take(events).getProducerCount());
        session.close();
        ProducerEvent stopped = take(events);
        equal(false, stopped.isStarted());
        equal(0, stopped.getProducerCount());
    }

    public void connectionsAreToldOfToAConsumerThatPulls() throws Exception {
        MessageConsumer advisories = session("jms.prefetchPolicy.all=0", AUTO)
            .createConsumer(AdvisorySupport.getConnectionAdvisoryTopic());
        ActiveMQConnection connection = connect("jms.clientID=" + name);
        Object id = connection.getConnectionInfo().getConnectionId();
        connection.close();
        eventually("it comes",
            () -> structure(next(advisories)) instanceof ConnectionInfo info && name.equals(info.getClientId()));
        eventually("it goes",
            () -> structure(next(advisories)) instanceof RemoveInfo info && id.equals(info.getObjectId()));
    }

    public void anExpiredMessageIsToldOfTwice() throws Exception {
        Session session = session();
        ActiveMQDestination queue = (ActiveMQDestination) queue();
        MessageConsumer expired = session.createConsumer(AdvisorySupport.getExpiredMessageTopic(queue));
        MessageConsumer dead = session.createConsumer(AdvisorySupport.getMessageDLQdAdvisoryTopic(queue));
        Message message = session.createTextMessage("late");
        message.setIntProperty("n", 7);
        session.createProducer(queue).send(message, DeliveryMode.PERSISTENT, 4, 100);
        Thread.sleep(QUIET);
        session.createConsumer(queue);
        equal(message.getJMSMessageID(), next(expired).getStringProperty(AdvisorySupport.MSG_PROPERTY_MESSAGE_ID));
        Message told = (Message) structure(next(dead));
        equal(7, told.getObjectProperty("n"));
        equal(null, text(told));
    }

    public void aMessageWithNoConsumerIsPassedOn() throws Exception {
        Session session = session();
        ActiveMQDestination topic = (ActiveMQDestination) topic("unheard." + name);
        MessageConsumer advisories = session.createConsumer(AdvisorySupport.getNoConsumersAdvisoryTopic(topic));
        MessageProducer producer = session.createProducer(topic);
        producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
        producer.send(session.createTextMessage("anybody?"));
        expect(advisories, "anybody?");
    }
}
