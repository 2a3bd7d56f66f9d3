package io.github.sluicemq;

import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;

/** One message on its way. */
final class Publish extends Outgoing {
    private final Message message;
    private final Tracing.Span span;
    /** Whether its caller does not wait for the answer, and whether that has no future to learn it from either. */
    private boolean detached;
    private boolean unwatched;
    /** Set if the caller waits for it to be sent. */
    private CountDownLatch departure;

    private Publish(Session session, Message message, Tracing.Span span) {
        super(session, message.cost(), message.whenFull(), message.fullTimeout());
        this.message = message;
        this.span = span;
    }

    static Publish of(Session session, Message message) {
        Tracer.Traced traced = session.tracer.publish(message);
        return new Publish(session, traced.message(), traced.span());
    }

    Receipt await(Duration timeout) {
        if (message.isNonPersistent()) {
            unwatched = true;
            detach(timeout);
            // What was never sent is answered by now, and no other thread changes it.
            if (!wasSent()) {
                throw refusal().toException();
            }
            return new Receipt(0, false);
        }
        try {
            Receipt receipt = await(timeout, this::submit);
            span.end(null);
            return receipt;
        } catch (SluiceException e) {
            span.end(e);
            throw e;
        }
    }

    /** Returns once the message is on its way. Until then the caller is the only buffer that a full window needs. */
    CompletableFuture<Receipt> detach(Duration timeout) {
        detached = true;
        CompletableFuture<Receipt> future = future(timeout, () -> {
            if (Thread.currentThread().isInterrupted()) {
                fail(Refusal.withdrawn(interrupted(), null));
                return;
            }
            submit();
            if (!wasSent() && !isAnswered()) {
                departure = new CountDownLatch(1);
            }
        });
        Throwable reason = departure == null ? null : waitFor(departure, Durations.FOREVER);
        if (reason != null) {
            session.locked(() -> {
                if (!wasSent()) {
                    withdrawUnlessAnswered(reason);
                }
            });
        }
        return future;
    }

    private void submit() {
        submit(message.check(), () -> session.producers.forMessage(message.target(), this));
    }

    @Override
    public void write(FrameWriter out, long id) {
        message.write(begin(out, "publish", id).flag("mixed", producer.isMixed()));
        out.end();
    }

    @Override
    String destination() {
        return message.destination();
    }

    @Override
    String describe() {
        return "the message for \"" + message.destination() + "\"";
    }

    @Override
    String key(String keyHeader) {
        boolean inHeader = message.key().isEmpty() && !keyHeader.isEmpty();
        return inHeader ? message.headers().getOrDefault(keyHeader, "") : message.key();
    }

    @Override
    Refusal oversize(Handshake.Welcome limits) {
        return message.size() <= limits.maxMessage() ? super.oversize(limits) : Refusal.of(ErrorCodes.TOO_LARGE,
                describe() + " has " + message.size() + " bytes and the node accepts " + limits.maxMessage()
                        + "; send less or raise the node's limit");
    }

    @Override
    void departed() {
        if (departure != null) {
            session.afterUnlock(departure::countDown);
        }
    }

    @Override
    void answered(Refusal failure) {
        if (!wasSent()) {
            departed();
        }
        boolean thrown = unwatched && !wasSent();
        if (failure != null && detached && !thrown && !isDelivered()) {
            session.unconfirmed.failed(failure);
            if (unwatched) {
                session.report(failure);
            }
        }
        super.answered(failure);
    }

    @Override
    void delivering(SluiceException failure) {
        span.end(failure);
    }
}
