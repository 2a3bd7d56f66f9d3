package io.github.sluicemq;

import java.io.IOException;
import java.net.ProtocolException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.locks.Condition;
import java.util.function.Consumer;

/**
 * One connection to one node. Its reader waits for nothing but the session's lock, which guards the state here, so
 * nothing that a user does can hold up replies or heartbeats.
 */
final class Link {
    static final Refusal SILENT = Handshake.unreachable("the node does not answer");
    static final long TICK = Duration.ofMillis(100).toNanos();

    /** The silence after which a link with work in hand pings. */
    private static final long PROBE_AFTER = Duration.ofMillis(300).toNanos();
    /**
     * How long a ping may go unanswered before the client looks for another node. It leaves only if one accepts while
     * this one is still silent, so a stall that holds up every node costs nothing.
     */
    private static final long SUSPECT_AFTER = Duration.ofSeconds(1).toNanos();
    private static final int MISSED_HEARTBEATS = 3;

    final Session session;
    final Address address;
    final Handshake.Welcome welcome;
    final long born = System.nanoTime();
    final Map<Long, Subscription> subscriptions = new HashMap<>();
    /** Those that end with the connection. */
    final Set<Permit> permits = new HashSet<>();
    /** The cost of the publishes that await a reply. */
    long inFlight;
    boolean draining;
    /** Why it ended; null while it lives. */
    Refusal failure;

    private final Handshake connection;
    private final Map<Long, Request> requests = new LinkedHashMap<>();
    /** The ids of those among the requests that are not written yet, since the node takes no more. */
    private final Deque<Long> deferred = new ArrayDeque<>();
    private long lastId;
    /** Whether work has been turned away since the last reply. */
    private boolean turnedAway;

    private final Condition writable;
    private FrameWriter out = new FrameWriter();
    private boolean dirty;
    private final Set<Subscription> unreported = new LinkedHashSet<>();

    // These add up ticks and read no clock, so that a pause of this process is not taken for the node's silence.
    private long quiet;
    private long sincePing;
    private long unanswered;
    private boolean pinged;

    Link(Session session, Handshake connection) {
        this.session = session;
        this.connection = connection;
        address = connection.address;
        welcome = connection.welcome;
        writable = session.newCondition();
    }

    void start() {
        run("reader", this::read);
        run("writer", this::write);
        session.schedule(TICK, this::tick);
    }

    /**
     * Whether a new publish or call may be sent. If not, the session resumes after a reply. A quarter of the node's
     * limit is kept for acks and releases, which make the room that the others may be waiting for.
     */
    boolean hasRoom() {
        boolean room = requests.size() < welcome.maxRequests() - welcome.maxRequests() / 4;
        turnedAway |= !room;
        return room;
    }

    /** Whether producers should keep to one publish each. */
    boolean isCrowded() {
        return requests.size() >= welcome.maxRequests() / 2;
    }

    /** Returns the request's id. */
    long send(Request request) {
        long id = ++lastId;
        requests.put(id, request);
        if (requests.size() > welcome.maxRequests()) {
            deferred.add(id);
        } else {
            request.write(out(), id);
        }
        return id;
    }

    /** Where to write a frame that has no reply. */
    FrameWriter out() {
        wakeWriter();
        return out;
    }

    void cancel(long id) {
        out().begin("cancel", id).end();
    }

    /** Has the next write report a subscription's acks and progress, as they are by then. */
    void report(Subscription subscription) {
        unreported.add(subscription);
        wakeWriter();
    }

    /** Whether anything has arrived since the last tick. */
    boolean hasSpoken() {
        return connection.reader.heard().get();
    }

    /** Whether a ping has gone unanswered for so long that the client looks for another node. */
    boolean isSuspect() {
        return unanswered >= SUSPECT_AFTER;
    }

    /** Ends the link, if it has not ended yet, and all that depended on it. */
    void fail(Refusal cause) {
        if (failure != null) {
            return;
        }
        failure = cause.reworded(cause.code(), "the connection to " + address + " ended: " + cause.message());
        // A client that reconnects would otherwise never tell of an operator's close, or of a malformed frame.
        if (cause.is(ErrorCodes.CANCELED)) {
            session.report(failure);
        } else if (cause.cause() instanceof ProtocolException || cause.cause() instanceof Error) {
            session.report(failure.reworded(ErrorCodes.UNAVAILABLE, failure.message()));
        }
        session.afterUnlock(connection::close);
        writable.signal();
        session.connector.lost(this, unanswered);

        List<Request> orphans = List.copyOf(requests.values());
        requests.clear();
        deferred.clear();
        unreported.clear();
        out = new FrameWriter();
        orphans.forEach(request -> request.lost(failure));
        List.copyOf(subscriptions.values()).forEach(subscription -> subscription.end(failure));
        permits.forEach(Permit::lose);
        permits.clear();
        session.resume();
    }

    private interface Loop {
        void run() throws IOException;
    }

    private void run(String role, Loop loop) {
        session.threads.start(role, () -> {
            try {
                loop.run();
            } catch (Throwable e) {
                String why = e instanceof IOException ? e.getMessage() : e.toString();
                session.locked(() -> fail(Handshake.unreachable(why).because(e)));
            }
        });
    }

    private void wakeWriter() {
        if (!dirty) {
            dirty = true;
            writable.signal();
        }
    }

    /** Sends whatever gathered during the last write. It never waits on a timer. */
    private void write() throws IOException {
        FrameWriter spare = new FrameWriter();
        while (true) {
            FrameWriter batch;
            session.lock();
            try {
                while (!dirty && failure == null) {
                    writable.awaitUninterruptibly();
                }
                if (failure != null) {
                    return;
                }
                unreported.forEach(Subscription::report);
                unreported.clear();
                batch = out;
                out = spare;
                dirty = false;
            } finally {
                session.unlock();
            }
            batch.drainTo(connection.output);
            spare = batch;
        }
    }

    /** Decodes all that one read has brought, and then takes the lock once. It ends when the socket is closed. */
    private void read() throws IOException {
        List<Runnable> events = new ArrayList<>();
        while (true) {
            try {
                do {
                    events.add(decode(connection.reader.next(FrameReader.MAX_FRAME)));
                } while (connection.reader.hasBuffered());
            } finally {
                session.locked(() -> apply(events));
                events.clear();
            }
        }
    }

    private Runnable decode(Frame frame) throws IOException {
        switch (frame.text("op")) {
            case "reply": {
                Reply reply = Reply.read(frame);
                return () -> onReply(reply);
            }
            case "deliver": {
                Delivery delivery = new Delivery(frame);
                return forConsumer(delivery.consumerId, subscription -> subscription.receive(delivery));
            }
            case "blocked": {
                long id = frame.id("id");
                Refusal cause = Refusal.read(frame, Grant.NONE);
                return () -> Optional.ofNullable(requests.get(id)).ifPresent(request -> request.blocked(cause));
            }
            case "recall":
                return forConsumer(frame.id("consumer"), Subscription::releaseUnstarted);
            case "stopped": {
                Refusal cause = Refusal.read(frame, Grant.NONE);
                return forConsumer(frame.id("consumer"), subscription -> subscription.refused(cause));
            }
            case "draining":
                return this::onDraining;
            case "nodes": {
                String cluster = frame.text("cluster");
                List<String> addresses = frame.texts("addresses");
                return () -> session.connector.learn(this, cluster, addresses);
            }
            case "close": {
                Refusal cause = Refusal.read(frame, Grant.NONE);
                return () -> fail(cause);
            }
            default: // a pong, or a frame from a later release
                return () -> { };
        }
    }

    private Runnable forConsumer(long id, Consumer<Subscription> event) {
        return () -> Optional.ofNullable(subscriptions.get(id)).ifPresent(event);
    }

    private void apply(List<Runnable> events) {
        for (int i = 0; i < events.size() && failure == null; i++) {
            events.get(i).run();
        }
        if (turnedAway && hasRoom()) {
            turnedAway = false;
            session.calls.answeredAt = System.nanoTime(); // so far, those that are sent now have waited for this client
            session.resume();
        }
    }

    private void onReply(Reply reply) {
        boolean written = deferred.isEmpty() || reply.id() < deferred.peek();
        Request request = written ? requests.remove(reply.id()) : null;
        if (request == null) {
            return;
        }
        Long next = deferred.poll();
        if (next != null) {
            requests.get(next).write(out(), next);
        }
        if (reply.isAnswer()) {
            session.calls.answeredAt = System.nanoTime();
        }
        request.replied(reply);
    }

    private void onDraining() {
        draining = true;
        session.connector.seekSuccessor(this);
        List.copyOf(subscriptions.values()).forEach(Subscription::drain);
    }

    private void tick() {
        if (isDrained()) {
            fail(Handshake.unreachable("the node is stopping"));
        }
        if (failure == null) {
            checkPulse();
        }
        if (failure == null) {
            subscriptions.values().forEach(Subscription::tick);
            session.calls.expire();
            session.schedule(TICK, this::tick);
        }
    }

    /** Whether closing the link now would repeat no work and lose no answer. */
    private boolean isDrained() {
        return draining && subscriptions.isEmpty() && permits.isEmpty()
                && requests.values().stream().allMatch(Request::isParked);
    }

    private void checkPulse() {
        if (connection.reader.heard().getAndSet(false)) {
            quiet = 0;
            unanswered = 0;
            pinged = false;
            session.connector.heardFrom(this);
        } else {
            quiet += TICK;
            unanswered += pinged ? TICK : 0;
        }
        long heartbeat = welcome.heartbeat().toNanos();
        if (isSuspect()) {
            if (unanswered / MISSED_HEARTBEATS >= heartbeat
                    || unanswered >= Durations.nanos(session.settings.giveUpAfter())) {
                fail(SILENT);
                return;
            }
            session.connector.seekSuccessor(this);
        }
        boolean busy = !requests.isEmpty() || !subscriptions.isEmpty() || !permits.isEmpty();
        sincePing += TICK;
        if (sincePing >= heartbeat || busy && !pinged && quiet >= PROBE_AFTER) {
            out().begin("ping", 0).end();
            sincePing = 0;
            pinged = true;
        }
    }
}
