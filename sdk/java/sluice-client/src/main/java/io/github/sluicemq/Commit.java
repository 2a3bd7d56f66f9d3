package io.github.sluicemq;

import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.function.Function;

/** A transaction on its way. */
final class Commit extends Outgoing {
    /** The most values that a message takes in a frame, beside its headers. */
    private static final int VALUES_PER_MESSAGE = 23;

    private final List<Message> messages;
    private final List<Delivery> acks;

    Commit(Session session, List<Message> messages, List<Delivery> acks) {
        super(session, Math.max(Message.OVERHEAD, messages.stream().mapToLong(Message::cost).sum()),
                last(messages, Message::whenFull, WhenFull.BY_POLICY),
                last(messages, Message::fullTimeout, Duration.ZERO));
        this.messages = messages;
        this.acks = acks;
    }

    private static <T> T last(List<Message> messages, Function<Message, T> option, T unset) {
        return messages.stream().map(option).reduce(unset, (earlier, later) -> later.equals(unset) ? earlier : later);
    }

    void await(Duration timeout) {
        Refusal invalid = check();
        await(timeout, () -> submit(invalid, session.producers::forTransaction));
    }

    private Refusal check() {
        long values = messages.stream().mapToLong(message -> VALUES_PER_MESSAGE + 2L * message.headers().size()).sum();
        if (messages.size() + acks.size() > Frame.MAX_ITEMS || values > Frame.MAX_VALUES) {
            return Refusal.of(ErrorCodes.TOO_LARGE, "the transaction has too many publishes, acks or headers ("
                    + messages.size() + " publishes, " + acks.size() + " acks); split it");
        }
        return messages.stream().map(Message::check).filter(Objects::nonNull).findFirst().orElse(null);
    }

    @Override
    public void write(FrameWriter out, long id) {
        begin(out, "commit", id).maps("messages", messages, message -> message.write(out))
                .maps("acks", acks, ack -> out.number("consumer", ack.consumerId).number("tag", ack.tag)).end();
    }

    @Override
    String destination() {
        return messages.isEmpty() ? "" : messages.get(0).destination();
    }

    @Override
    String describe() {
        return "the transaction";
    }

    @Override
    String key(String keyHeader) {
        return "";
    }

    /** Only the node that holds the leases can ack them. */
    @Override
    Link boundTo() {
        return acks.isEmpty() ? null : acks.get(acks.size() - 1).subscription.link;
    }

    @Override
    void answered(Refusal failure) {
        if (failure == null) {
            acks.forEach(ack -> ack.subscription.committed(ack));
        }
        super.answered(failure);
    }
}
