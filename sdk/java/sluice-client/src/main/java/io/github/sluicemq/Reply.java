package io.github.sluicemq;

import static java.net.HttpURLConnection.HTTP_INTERNAL_ERROR;

import java.io.IOException;

/** A node's answer to one request. The refusal is null if it succeeded. */
record Reply(long id, Refusal refusal, long messageId, boolean duplicate, long window, boolean split, String keyHeader,
        Grant grant, long permit, boolean detached, int status, byte[] body) {

    static Reply read(Frame frame) throws IOException {
        String quota = frame.text("quota");
        Grant grant = quota.isEmpty() ? Grant.NONE
                : new Grant(quota, frame.number("capacity"), frame.number("remaining"), frame.duration("reset_ms"));
        Refusal refusal = frame.text("code").isEmpty() ? null : Refusal.read(frame, grant);
        return new Reply(frame.id("id"), refusal, frame.id("message_id"), frame.flag("duplicate"),
                frame.number("window"), frame.flag("split"), frame.text("key_header"), grant, frame.id("permit"),
                frame.flag("detached"), frame.count("status", 0), frame.bytes("body"));
    }

    /** Whether it shows the cluster at work. A node that is cut off can still give the other replies. */
    boolean isAnswer() {
        return refusal == null ? status < HTTP_INTERNAL_ERROR
                : !refusal.isTransient() && !refusal.is(ErrorCodes.CANCELED) && !refusal.is(ErrorCodes.OUTCOME_UNKNOWN);
    }
}
