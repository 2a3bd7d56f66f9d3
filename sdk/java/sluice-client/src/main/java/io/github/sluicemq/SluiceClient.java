package io.github.sluicemq;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeoutException;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A connection to a cluster, which moves to another node when it has to. One serves all threads of a program, and keeps
 * the JVM alive until it is closed.
 *
 * <p>A call that fails throws a {@link SluiceException}, or fails its future with one. Interrupting a thread withdraws
 * the request that it waits for, and the thread stays interrupted. So does cancelling the very future that a call
 * returned, or ending it with {@code orTimeout}. Continuations run on the client's own threads, and may block.
 */
public final class SluiceClient implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(SluiceClient.class);

    private final Session session;

    private SluiceClient(Settings settings) {
        session = new Session(settings);
    }

    /** The same as {@code builder(servers).connect()}. */
    public static SluiceClient connect(String servers) {
        return builder(servers).connect();
    }

    /**
     * Starts a client of the servers, which are tried in order.
     *
     * <pre>
     * n1,n2:7400
     * sluice://user:password@n1,n2?prefetch=10&amp;queue_prefetch=1&amp;topic_prefetch=100&amp;discover=false
     * sluices://n1,n2
     * </pre>
     *
     * @throws IllegalArgumentException if they cannot be read
     */
    public static Builder builder(String servers) {
        return new Builder(new ServerUrl(servers));
    }

    /** Whether the client has a node at this moment. It takes no lock. */
    public boolean isConnected() {
        return session.connector.current() != null;
    }

    /** Which node the client has, or why it has none. It asks no node. */
    public ConnectionStatus status() {
        return session.read(() -> {
            Link link = session.connector.current();
            return link != null ? new ConnectionStatus(Optional.of(link.address.toString()), Optional.empty())
                    : new ConnectionStatus(Optional.empty(), Optional.of(session.connector.explain().toException()));
        });
    }

    /** The queues and topics whose publishes the node holds back for want of room at this moment. It asks no node. */
    public Set<String> blockedDestinations() {
        return session.read(session.producers::blockedDestinations);
    }

    /** Publishes the bytes to a queue, like {@link #publish(Message)}. */
    public Receipt publish(String queue, byte[] body) {
        return publish(Message.toQueue(queue).body(body).build());
    }

    /** Publishes the text to a queue as UTF-8, like {@link #publish(Message)}. */
    public Receipt publish(String queue, String body) {
        return publish(Message.toQueue(queue).body(body).build());
    }

    /**
     * Returns once the message is on disk on a majority of the nodes. It waits while a limit or a quota has no room,
     * unless the queue's policy or the message says otherwise.
     *
     * <p>For a non-persistent message it returns as soon as that is on its way. A refusal then goes to
     * {@link Builder#onError} and to the next {@link #flush()}.
     */
    public Receipt publish(Message message) {
        return publish(message, Durations.FOREVER);
    }

    /**
     * Like {@link #publish(Message)}, and withdraws the message after the timeout. The exception is then that of the
     * limit which held it, or {@link SluiceException.OutcomeUnknown} if the node does not answer within half a second.
     */
    public Receipt publish(Message message, Duration timeout) {
        Durations.positive(timeout, "timeout");
        return Publish.of(session, message).await(timeout);
    }

    /** Publishes a copy of the bytes to a queue, like {@link #publishAsync(Message)}. */
    public CompletableFuture<Receipt> publishAsync(String queue, byte[] body) {
        return publishAsync(Message.toQueue(queue).body(body).build());
    }

    /** Publishes the text to a queue as UTF-8, like {@link #publishAsync(Message)}. */
    public CompletableFuture<Receipt> publishAsync(String queue, String body) {
        return publishAsync(Message.toQueue(queue).body(body).build());
    }

    /**
     * Returns as soon as the message is on its way. That needs a node and room in the destination's window, so it
     * blocks a caller who is faster than the cluster. Messages for one destination keep their order.
     */
    public CompletableFuture<Receipt> publishAsync(Message message) {
        return publishAsync(message, Durations.FOREVER);
    }

    /** Like {@link #publishAsync(Message)}, and withdraws the message if it is not confirmed within the timeout. */
    public CompletableFuture<Receipt> publishAsync(Message message, Duration timeout) {
        Durations.positive(timeout, "timeout");
        return Publish.of(session, message).detach(timeout);
    }

    /**
     * Waits until every earlier publish and release has its answer. It throws the first failure since the last flush
     * among the publishes whose calls did not wait.
     */
    public void flush() {
        session.flush(Durations.FOREVER);
    }

    /** Like {@link #flush()}. After the timeout it throws {@link SluiceException.OutcomeUnknown}, and they go on. */
    public void flush(Duration timeout) {
        session.flush(Durations.positive(timeout, "timeout"));
    }

    /** Starts a transaction. */
    public Transaction begin() {
        return new Transaction(session);
    }

    /** Starts a consumer of a queue, with one handler at a time. */
    public SluiceConsumer consume(String queue, MessageHandler handler) {
        return consumer(queue).start(handler);
    }

    /** Prepares a consumer of a queue, a topic or a pattern of either. */
    public SluiceConsumer.Builder consumer(String name) {
        return new SluiceConsumer.Builder(session, name);
    }

    /** Deletes a durable subscription to a topic or a pattern, and its messages. */
    public void unsubscribe(String topic, String durable) {
        new UnsubscribeCall(session, topic, durable).await(Durations.FOREVER);
    }

    /** Waits for 1 of a quota, or of several with commas between, like {@link #acquire(QuotaRequest)}. */
    public Grant acquire(String quotas) {
        return acquire(QuotaRequest.of(quotas));
    }

    /**
     * Waits, after those who asked earlier, for room in rate quotas.
     *
     * @throws SluiceException.BadRequest for a concurrency quota or a breaker, which need {@link #hold(QuotaRequest)}
     * @throws SluiceException.QuotaRefusal if there will be no room within the request's longest wait
     */
    public Grant acquire(QuotaRequest request) {
        return AcquireCall.acquire(session, request).await();
    }

    /** Like {@link #acquire(QuotaRequest)}, and never blocks. */
    public CompletableFuture<Grant> acquireAsync(QuotaRequest request) {
        return AcquireCall.acquire(session, request).start();
    }

    /** Tries for 1 of a quota, or of several with commas between, like {@link #tryAcquire(QuotaRequest)}. */
    public Decision tryAcquire(String quotas) {
        return tryAcquire(QuotaRequest.of(quotas));
    }

    /** Asks rate quotas for room now. A quota's refusal is returned, and any other failure is thrown. */
    public Decision tryAcquire(QuotaRequest request) {
        return AcquireCall.tryAcquire(session, request).await();
    }

    /** Like {@link #tryAcquire(QuotaRequest)}, and never blocks. */
    public CompletableFuture<Decision> tryAcquireAsync(QuotaRequest request) {
        return AcquireCall.tryAcquire(session, request).start();
    }

    /** Waits for 1 of a quota, or of several with commas between, like {@link #hold(QuotaRequest)}. */
    public Permit hold(String quotas) {
        return hold(QuotaRequest.of(quotas));
    }

    /**
     * Like {@link #acquire(QuotaRequest)}, for work that ends. Release the permit then, so that a concurrency quota
     * gets its room back and a breaker learns the outcome. Rate quotas may be among the names.
     */
    public Permit hold(QuotaRequest request) {
        return AcquireCall.hold(session, request).await();
    }

    /** Like {@link #hold(QuotaRequest)}, and never blocks. A permit that comes after a cancellation is given back. */
    public CompletableFuture<Permit> holdAsync(QuotaRequest request) {
        return AcquireCall.hold(session, request).start();
    }

    /** Calls a route that takes no body, like {@link #request(String, String, byte[])}. */
    public ApiResponse request(String method, String path) {
        return request(method, path, new byte[0]);
    }

    /** Calls a route of the HTTP API over this connection. Only a GET is asked again after a failover. */
    public ApiResponse request(String method, String path, byte[] body) {
        return new ApiCall(session, method, path, body).await(Durations.FOREVER);
    }

    /** Like {@link #request(String, String, byte[])}, and never blocks. */
    public CompletableFuture<ApiResponse> requestAsync(String method, String path, byte[] body) {
        return new ApiCall(session, method, path, body).future(Durations.FOREVER);
    }

    /**
     * Stops the consumers, flushes and disconnects. It waits up to 5 s for running handlers, which it then interrupts,
     * and up to 5 s for confirmations. It throws what {@link #flush()} would.
     */
    @Override
    public void close() {
        session.close();
    }

    private void awaitFirstNode(Duration limit) {
        Pending<Void> connected = new Pending<>(session) {
            @Override
            void withdraw(Throwable reason) {
                fail(Refusal.withdrawn(reason, session.connector.explain()));
            }
        };
        connected.await(limit, () -> session.connector.start(connected));
    }

    /** Says how to connect. What is set here overrides the URL. */
    public static final class Builder {
        private final ServerUrl url;
        private String name = "";
        private SSLContext tls;
        private Duration giveUpAfter = Duration.ofSeconds(30);
        private BiConsumer<String, SluiceException> onBlocked =
                (destination, cause) -> LOG.debug("Publishes to {} wait: {}", destination, cause.getMessage());
        private Consumer<SluiceException> onError = failure -> LOG.warn("{}: {}", failure.code(), failure.getMessage());
        private Tracing tracing;

        private Builder(ServerUrl url) {
            this.url = url;
        }

        /** Logs in as a user. */
        public Builder credentials(String user, String password) {
            url.user = requireNonNull(user, "user");
            url.password = requireNonNull(password, "password");
            return this;
        }

        /** Tells operators which program the connection belongs to. */
        public Builder name(String program) {
            name = requireNonNull(program, "program");
            return this;
        }

        /** Connects with TLS, and verifies host names. A {@code sluices://} URL does so with the JVM's context. */
        public Builder tls(SSLContext context) {
            tls = requireNonNull(context, "context");
            return this;
        }

        /** Connects with TLS, and trusts only the certificates in a PEM file. */
        public Builder tlsCa(Path pemFile) {
            try (InputStream pem = Files.newInputStream(pemFile)) {
                KeyStore roots = KeyStore.getInstance(KeyStore.getDefaultType());
                roots.load(null, null);
                for (Certificate root : CertificateFactory.getInstance("X.509").generateCertificates(pem)) {
                    roots.setCertificateEntry("root" + roots.size(), root);
                }
                if (roots.size() == 0) {
                    throw new CertificateException("the file has none");
                }
                TrustManagerFactory trust = TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
                trust.init(roots);
                SSLContext context = SSLContext.getInstance("TLS");
                context.init(null, trust.getTrustManagers(), null);
                return tls(context);
            } catch (IOException | GeneralSecurityException e) {
                throw new IllegalArgumentException(
                        "cannot read certificates from " + pemFile + " (" + e + "); give a PEM file of them", e);
            }
        }

        /**
         * How long calls wait while no node can be reached; 30 s by default. After that they fail at once until a node
         * is back. The client and its consumers keep trying.
         */
        public Builder giveUpAfter(Duration wait) {
            giveUpAfter = Durations.positive(wait, "time to give up after");
            return this;
        }

        /** Whether to learn the cluster's other nodes, and fall back on them; true by default. */
        public Builder discover(boolean enabled) {
            url.discover = enabled;
            return this;
        }

        /** Is given the queue or topic and the cause when publishes start to wait for room, and when that changes. */
        public Builder onBlocked(BiConsumer<String, SluiceException> callback) {
            onBlocked = requireNonNull(callback, "callback");
            return this;
        }

        /**
         * Is given the failures that no call returns at the time: a refused non-persistent publish, an unconfirmed ack,
         * a consumer that the cluster ended, an unreachable cluster, a refused login, another cluster at a given
         * address. By default they are logged as warnings.
         */
        public Builder onError(Consumer<SluiceException> callback) {
            onError = requireNonNull(callback, "callback");
            return this;
        }

        /** Makes spans for publishes and handlers. */
        public Builder tracing(Tracing library) {
            tracing = requireNonNull(library, "library");
            return this;
        }

        /** Waits for a node. It fails at once if none is listening, and waits if they are only not ready yet. */
        public SluiceClient connect() {
            SluiceClient client = new SluiceClient(settings());
            try {
                client.awaitFirstNode(Durations.FOREVER);
                return client;
            } catch (SluiceException e) {
                client.close();
                throw e;
            }
        }

        /**
         * Returns at once and connects in the background, so that a service can start while the cluster is down. Until
         * then calls behave as in any outage, and {@link SluiceClient#status()} says why there is no node.
         */
        public SluiceClient start() {
            SluiceClient client = new SluiceClient(settings());
            client.session.locked(() -> client.session.connector.start(null));
            return client;
        }

        /**
         * Like {@link #start()}, but first waits up to so long for a node, so that early calls find one. It does not
         * wait if none is listening, and fails only for what waiting cannot mend: a wrong password, or
         * {@linkplain SluiceException.Misconfigured wrong ports or TLS settings}.
         */
        public SluiceClient start(Duration wait) {
            Durations.positive(wait, "wait for a node");
            SluiceClient client = new SluiceClient(settings());
            try {
                client.awaitFirstNode(wait);
            } catch (SluiceException e) {
                boolean mayPass = e.refusal().isTransient() || e.getCause() instanceof TimeoutException;
                if (e.refusal().isMistake() || !mayPass) {
                    client.close();
                    throw e;
                }
                LOG.warn("Starting with no node, and still looking for one: {}", e.getMessage());
            }
            return client;
        }

        private Settings settings() {
            try {
                SSLContext context = tls == null && url.tls ? SSLContext.getDefault() : tls;
                return new Settings(List.copyOf(url.addresses), url.user, url.password, name, context, url.discover,
                        giveUpAfter, url.queuePrefetch, url.topicPrefetch, onBlocked, onError, tracing);
            } catch (GeneralSecurityException e) {
                throw new IllegalStateException("the JVM has no TLS context; check its javax.net.ssl settings", e);
            }
        }
    }
}
