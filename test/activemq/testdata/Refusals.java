import javax.jms.*;
import javax.jms.Message;
import org.apache.activemq.*;
import org.apache.activemq.command.*;

/** What ActiveMQ accepts and Sluice refuses, each time with the reason. */
public class Refusals extends Scenario {
    private static void says(String reason, Exception e) { check(e.getMessage().contains(reason), e.getMessage()); }

    public void rareAdvisoryTopicsAreRefused() throws Exception {
        says("advisory", refused(JMSException.class, () -> session().createConsumer(topic("ActiveMQ.Advisory.FULL.Queue.q"))));
    }

    public void anOverlongNameIsRefused() throws Exception {
        says("255", refused(InvalidDestinationException.class, () -> send(session(), queue("n".repeat(256)), "a")));
    }

    public void aConsumerOfQueuesAndTopicsIsRefused() throws Exception {
        says("consumer for each", refused(JMSException.class, () -> session().createConsumer(queue("a,topic://b"))));
    }

    public void anOversizedMessageFailsItsSendOrItsTransaction() throws Exception {
        String huge = "x".repeat(20 << 20);
        Session session = session(), transacted = session("", TRANSACTED);
        says("too_large", refused(JMSException.class, () -> send(session, queue(), huge)));
        says("too_large", refused(JMSException.class, () -> send(session("jms.useCompression=true", AUTO), queue(), huge)));
        send(transacted, queue(), "with it", huge);
        says("too_large", refused(TransactionRolledBackException.class, transacted::commit));
        send(session, queue(), "after it");
        expect(session.createConsumer(queue()), "after it");
    }
}
