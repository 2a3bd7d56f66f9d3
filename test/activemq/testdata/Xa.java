import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import javax.jms.Message;
import javax.jms.MessageConsumer;
import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/** XA transactions, with the test as their coordinator. */
public class Xa extends Scenario {
    /** A connection with one XA session. */
    private final class Party implements AutoCloseable {
        final XAConnection connection;
        final XASession session;
        final XAResource resource;

        Party() throws Exception {
            String options = "?jms.redeliveryPolicy.initialRedeliveryDelay=0";
            connection = new ActiveMQXAConnectionFactory(url + options).createXAConnection();
            connection.start();
            session = connection.createXASession();
            resource = session.getXAResource();
        }

        void within(Xid xid, Action work) throws Exception {
            resource.start(xid, XAResource.TMNOFLAGS);
            work.run();
            resource.end(xid, XAResource.TMSUCCESS);
        }

        void prepare(Xid xid, Action work) throws Exception {
            within(xid, work);
            equal(XAResource.XA_OK, resource.prepare(xid));
        }

        boolean recovers(Xid xid) throws XAException {
            return Arrays.asList(resource.recover(XAResource.TMSTARTRSCAN)).contains(xid);
        }

        @Override
        public void close() throws javax.jms.JMSException {
            connection.close();
        }
    }

    private Xid xid(int branch) {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(86);
        xid.setGlobalTransactionId(name.getBytes(StandardCharsets.UTF_8));
        xid.setBranchQualifier(new byte[] {(byte) branch});
        return xid;
    }

    private static void fails(int code, Action action) throws Exception {
        equal(code, refused(XAException.class, action).errorCode);
    }

    public void xaSendsAppearOnlyAtTheCommit() throws Exception {
        MessageConsumer consumer = session().createConsumer(queue());
        MessageConsumer subscriber = session().createConsumer(topic());
        try (Party p = new Party()) {
            p.prepare(xid(1), () -> {
                send(p.session, queue(), "a", "b");
                send(p.session, topic(), "news");
            });
            equal(XAResource.XA_OK, p.resource.prepare(xid(1)));
            expectNothing(consumer);
            equal(null, subscriber.receiveNoWait());
            p.resource.commit(xid(1), false);
            expect(consumer, "a", "b");
            expect(subscriber, "news");
            p.within(xid(2), () -> send(p.session, queue(), "dropped"));
            p.resource.rollback(xid(2));
            p.within(xid(2), () -> send(p.session, queue(), "one phase"));
            p.resource.commit(xid(2), true);
            expect(consumer, "one phase");
        }
    }

    public void xaBranchesAreSuspendedResumedAndJoined() throws Exception {
        try (Party p = new Party()) {
            p.resource.start(xid(1), XAResource.TMNOFLAGS);
            send(p.session, queue(), "first");
            p.resource.end(xid(1), XAResource.TMSUSPEND);
            p.within(xid(2), () -> send(p.session, queue(), "between"));
            p.resource.commit(xid(2), true);
            p.resource.start(xid(1), XAResource.TMRESUME);
            send(p.session, queue(), "resumed");
            p.resource.end(xid(1), XAResource.TMSUCCESS);

            XASession other = p.connection.createXASession();
            check(p.resource.isSameRM(other.getXAResource()), "one connection has two resource managers");
            other.getXAResource().start(xid(1), XAResource.TMJOIN);
            send(other, queue(), "joined");
            other.getXAResource().end(xid(1), XAResource.TMSUCCESS);
            p.resource.prepare(xid(1));
            p.resource.commit(xid(1), false);
        }
        expectAnyOrder(session().createConsumer(queue()), "between", "first", "resumed", "joined");
    }

    public void xaConnectionsAreSeparateResourcesOnSluice() throws Exception {
        try (Party p = new Party(); Party other = new Party()) {
            equal(!sluice, p.resource.isSameRM(other.resource));
        }
    }

    public void xaAcksOutliveTheirConnection() throws Exception {
        send(session(), queue(), "committed", "rolled back");
        try (Party p = new Party()) {
            MessageConsumer consumer = p.session.createConsumer(queue());
            p.prepare(xid(1), () -> expect(consumer, "committed"));
        }
        try (Party p = new Party()) {
            MessageConsumer consumer = p.session.createConsumer(queue());
            p.prepare(xid(2), () -> expect(consumer, "rolled back"));
        }
        MessageConsumer consumer = session().createConsumer(queue());
        expectNothing(consumer);
        try (Party p = new Party()) {
            check(p.recovers(xid(1)) && p.recovers(xid(2)), "they are not in doubt");
            p.resource.commit(xid(1), false);
            p.resource.rollback(xid(2));
            check(!p.recovers(xid(1)) && !p.recovers(xid(2)), "they are still in doubt");
        }
        expect(consumer, "rolled back");
        expectNothing(consumer);
    }

    public void xaRollbacksRedeliverOnce() throws Exception {
        send(session(), queue(), "a");
        try (Party p = new Party()) {
            MessageConsumer consumer = p.session.createConsumer(queue());
            p.within(xid(1), () -> expect(consumer, "a"));
            p.resource.rollback(xid(1));
            p.prepare(xid(2), () -> expect(consumer, "a"));
            p.resource.rollback(xid(2));
            p.prepare(xid(3), () -> {
                Message again = expect(consumer, "a");
                equal(3, again.getIntProperty("JMSXDeliveryCount"));
                expectNothing(consumer);
            });
            p.resource.commit(xid(3), false);
        }
        expectNothing(session().createConsumer(queue()));
    }

    public void xaConsumersMayCloseBeforeTheCommit() throws Exception {
        send(session(), queue(), "before the end", "after the end");
        try (Party p = new Party()) {
            MessageConsumer early = p.session.createConsumer(queue());
            p.prepare(xid(1), () -> {
                expect(early, "before the end");
                early.close();
            });
            p.resource.commit(xid(1), false);
            MessageConsumer late = p.session.createConsumer(queue());
            p.within(xid(2), () -> expect(late, "after the end"));
            late.close();
            equal(XAResource.XA_OK, p.resource.prepare(xid(2)));
            p.resource.commit(xid(2), false);
        }
        expectNothing(session().createConsumer(queue()));
    }

    public void xaStepsOutOfTurnHaveTheirCodes() throws Exception {
        try (Party p = new Party()) {
            fails(XAException.XAER_NOTA, () -> p.resource.commit(xid(1), false));
            fails(XAException.XAER_NOTA, () -> p.resource.commit(xid(1), true));
            fails(XAException.XAER_NOTA, () -> p.resource.rollback(xid(1)));
            fails(XAException.XAER_NOTA, () -> p.resource.forget(xid(1)));
            fails(XAException.XAER_RMFAIL, () -> p.resource.prepare(xid(1)));
            p.within(xid(2), () -> { });
            equal(XAResource.XA_RDONLY, p.resource.prepare(xid(2)));
            p.within(xid(3), () -> send(p.session, queue(), "early"));
            fails(XAException.XAER_PROTO, () -> p.resource.commit(xid(3), false));
            p.resource.rollback(xid(3));
            p.prepare(xid(4), () -> send(p.session, queue(), "forgotten"));
            p.resource.forget(xid(4));
            check(!p.recovers(xid(4)), "it is still in doubt");
        }
        expectNothing(session().createConsumer(queue()));
    }
}
