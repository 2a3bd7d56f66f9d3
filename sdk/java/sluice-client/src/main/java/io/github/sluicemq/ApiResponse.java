package io.github.sluicemq;

import static java.nio.charset.StandardCharsets.UTF_8;

/** The answer of a route of the HTTP API. A route's refusal is a status of 400 or more, with a JSON body. */
public final class ApiResponse {
    private final int status;
    private final byte[] body;

    ApiResponse(int status, byte[] body) {
        this.status = status;
        this.body = body;
    }

    /** The HTTP status. */
    public int status() {
        return status;
    }

    /** Whether the status is 2xx. */
    public boolean isSuccessful() {
        return status / 100 == 2;
    }

    /** The body itself, not a copy. */
    public byte[] body() {
        return body;
    }

    /** The body as UTF-8. */
    public String text() {
        return new String(body, UTF_8);
    }

    @Override
    public String toString() {
        return status + " with " + body.length + " bytes";
    }
}
