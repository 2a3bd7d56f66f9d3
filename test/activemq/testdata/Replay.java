import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.Session;

/** Sends a message, and receives it three times on one connection. It prints the id once each is acked. */
public final class Replay extends Scenario {
    public static void main(String[] args) throws Exception {
        usualUrl = args[0];
        try {
            new Replay().run();
            System.exit(0);
        } catch (Exception | AssertionError e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    private void run() throws Exception {
        Session session = session("jms.redeliveryPolicy.maximumRedeliveries=0", TRANSACTED);
        MessageConsumer consumer = session.createConsumer(queue("replayed"));
        send(session, queue("replayed"), "once more");
        session.commit();
        for (int i = 0; i < 3; i++) {
            Message message = expect(consumer, "once more");
            session.commit();
            System.out.println(message.getJMSMessageID());
        }
    }
}
