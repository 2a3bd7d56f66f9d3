import javax.jms.XAConnection;
import javax.jms.XASession;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.apache.activemq.command.XATransactionId;

/** With "prepare URL USER PASSWORD", leaves a send in doubt. With "commit" in its place, completes that. */
public final class InDoubt {
    private InDoubt() {
    }

    public static void main(String[] args) throws Exception {
        XAConnection connection = new ActiveMQXAConnectionFactory(args[1]).createXAConnection(args[2], args[3]);
        XASession session = connection.createXASession();
        XAResource resource = session.getXAResource();
        Xid xid = xid();
        if (args[0].equals("prepare")) {
            resource.start(xid, XAResource.TMNOFLAGS);
            session.createProducer(session.createQueue("doubted")).send(session.createTextMessage("sent"));
            resource.end(xid, XAResource.TMSUCCESS);
            resource.prepare(xid);
        } else {
            resource.commit(xid, false);
        }
        connection.close();
    }

    private static Xid xid() {
        XATransactionId xid = new XATransactionId();
        xid.setFormatId(1);
        xid.setGlobalTransactionId(new byte[] {1});
        xid.setBranchQualifier(new byte[] {1});
        return xid;
    }
}
