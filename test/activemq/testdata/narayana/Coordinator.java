import com.arjuna.ats.arjuna.common.arjPropertyManager;
import com.arjuna.ats.arjuna.common.recoveryPropertyManager;
import com.arjuna.ats.arjuna.recovery.RecoveryManager;
import com.arjuna.ats.internal.arjuna.recovery.AtomicActionRecoveryModule;
import com.arjuna.ats.internal.arjuna.utils.UuidProcessId;
import com.arjuna.ats.internal.jta.recovery.arjunacore.JTANodeNameXAResourceOrphanFilter;
import com.arjuna.ats.internal.jta.recovery.arjunacore.JTATransactionLogXAResourceOrphanFilter;
import com.arjuna.ats.internal.jta.recovery.arjunacore.XARecoveryModule;
import com.arjuna.ats.jta.common.jtaPropertyManager;
import com.arjuna.ats.jta.recovery.XAResourceRecoveryHelper;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.TextMessage;
import jakarta.jms.XASession;
import jakarta.transaction.RollbackException;
import jakarta.transaction.TransactionManager;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.List;
import java.util.Scanner;
import javax.sql.XAConnection;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.apache.activemq.ActiveMQXAConnection;
import org.apache.activemq.ActiveMQXAConnectionFactory;
import org.postgresql.xa.PGXADataSource;

/**
 * Recovers from its log in the working directory, and then moves messages from the queue "in" to a table and the
 * queue "out", a transaction each. At each phase it prints a line, and waits for one.
 */
public class Coordinator {
    private static final Scanner INPUT = new Scanner(System.in);
    private static ActiveMQXAConnection jms;
    private static XASession session;
    private static MessageConsumer in;
    private static MessageProducer out;

    /** Arguments: the broker's URL, the database's, the table, and the number of rows at which to stop. */
    public static void main(String[] args) throws Exception {
        String table = args[2];
        configure(table);
        PGXADataSource source = new PGXADataSource();
        source.setUrl(args[1]);
        XAConnection database = source.getXAConnection();
        Connection sql = database.getConnection();
        Connection observer = source.getConnection();
        observer.createStatement().execute("create table if not exists " + table + " (body text)");
        PreparedStatement insert = sql.prepareStatement("insert into " + table + " values (?)");
        TransactionManager manager = com.arjuna.ats.jta.TransactionManager.transactionManager();
        connect(args[0]);
        recover(database.getXAResource(), session.getXAResource());

        while (!query(observer, "count(*)", table).equals(args[3])) {
            manager.begin();
            try {
                manager.getTransaction().enlistResource(database.getXAResource());
                manager.getTransaction().enlistResource(new Pausing(session.getXAResource()));
                String body = ((TextMessage) in.receive()).getText();
                insert.setString(1, body);
                insert.execute();
                out.send(session.createTextMessage(body));
                pause("working");
                manager.commit();
            } catch (JMSException | RollbackException e) {
                if (manager.getTransaction() != null) {
                    manager.rollback();
                }
                // If end() has failed, the client never hears of the rollback, and would ack the message with the next.
                jms.close();
                connect(args[0]);
            }
        }
        System.out.println("done\t" + query(observer, "string_agg(body, ' ' order by body)", table));
        jms.close();
        System.exit(0);
    }

    private static void connect(String url) throws JMSException {
        jms = (ActiveMQXAConnection) new ActiveMQXAConnectionFactory(url).createXAConnection();
        jms.start();
        session = jms.createXASession();
        in = session.createConsumer(session.createQueue("in"));
        out = session.createProducer(session.createQueue("out"));
    }

    private static String query(Connection sql, String what, String table) throws SQLException {
        try (ResultSet row = sql.createStatement().executeQuery("select " + what + " from " + table)) {
            row.next();
            return row.getString(1);
        }
    }

    private static void configure(String name) throws Exception {
        arjPropertyManager.getCoreEnvironmentBean().setNodeIdentifier(name);
        arjPropertyManager.getCoreEnvironmentBean().setProcessImplementation(new UuidProcessId());
        arjPropertyManager.getCoordinatorEnvironmentBean().setTransactionStatusManagerEnable(false);
        jtaPropertyManager.getJTAEnvironmentBean().setXaRecoveryNodes(List.of(name));
        jtaPropertyManager.getJTAEnvironmentBean().setOrphanSafetyInterval(1);
        jtaPropertyManager.getJTAEnvironmentBean().setXaResourceOrphanFilters(
                List.of(new JTATransactionLogXAResourceOrphanFilter(), new JTANodeNameXAResourceOrphanFilter()));
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryListener(false);
        recoveryPropertyManager.getRecoveryEnvironmentBean().setRecoveryBackoffPeriod(1);
    }

    private static void recover(XAResource... resources) throws Exception {
        XARecoveryModule module = new XARecoveryModule();
        recoveryPropertyManager.getRecoveryEnvironmentBean()
                .setRecoveryModules(List.of(new AtomicActionRecoveryModule(), module));
        module.addXAResourceRecoveryHelper(new XAResourceRecoveryHelper() {
            @Override
            public boolean initialise(String parameter) {
                return true;
            }

            @Override
            public XAResource[] getXAResources() {
                return resources;
            }
        });
        for (XAResource resource : resources) {
            while (resource.recover(XAResource.TMSTARTRSCAN).length > 0) {
                RecoveryManager.manager(RecoveryManager.DIRECT_MANAGEMENT).scan();
            }
        }
    }

    /** Passes each call on, and pauses around the steps of a commit. */
    private record Pausing(XAResource resource) implements XAResource {
        @Override
        public void start(Xid xid, int flags) throws XAException {
            resource.start(xid, flags);
        }

        @Override
        public void end(Xid xid, int flags) throws XAException {
            resource.end(xid, flags);
            pause("after end");
        }

        @Override
        public int prepare(Xid xid) throws XAException {
            int vote = resource.prepare(xid);
            pause("after prepare");
            return vote;
        }

        @Override
        public void commit(Xid xid, boolean onePhase) throws XAException {
            pause("before commit");
            resource.commit(xid, onePhase);
            pause("after commit");
        }

        @Override
        public void rollback(Xid xid) throws XAException {
            resource.rollback(xid);
        }

        @Override
        public void forget(Xid xid) throws XAException {
            resource.forget(xid);
        }

        @Override
        public Xid[] recover(int flags) throws XAException {
            return resource.recover(flags);
        }

        @Override
        public boolean isSameRM(XAResource other) throws XAException {
            return other instanceof Pausing pausing && resource.isSameRM(pausing.resource);
        }

        @Override
        public int getTransactionTimeout() throws XAException {
            return resource.getTransactionTimeout();
        }

        @Override
        public boolean setTransactionTimeout(int seconds) throws XAException {
            return resource.setTransactionTimeout(seconds);
        }
    }

    private static void pause(String phase) {
        System.out.println(phase + "\t" + jms.getTransport().getRemoteAddress());
        INPUT.nextLine();
    }
}
