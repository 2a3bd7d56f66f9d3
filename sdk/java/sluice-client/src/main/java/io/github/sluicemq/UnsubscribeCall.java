package io.github.sluicemq;

import static java.util.Objects.requireNonNull;

/** Deletes a durable subscription. */
final class UnsubscribeCall extends Call<Void> {
    private final String topic;
    private final String durable;

    UnsubscribeCall(Session session, String topic, String durable) {
        super(session);
        this.topic = requireNonNull(topic, "topic");
        this.durable = requireNonNull(durable, "durable");
    }

    @Override
    public void write(FrameWriter out, long requestId) {
        out.begin("unsubscribe", requestId).text("from", topic).text("durable", durable).end();
    }

    /** A second answer could not tell a subscription that was deleted from one that never was. */
    @Override
    boolean isRepeatable() {
        return false;
    }

    @Override
    void conclude(Reply reply) {
        answer(null, reply.refusal());
    }
}
