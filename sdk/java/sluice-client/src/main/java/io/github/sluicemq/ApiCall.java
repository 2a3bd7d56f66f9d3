package io.github.sluicemq;

import static java.util.Objects.requireNonNull;

/** A call of a route of the HTTP API. */
final class ApiCall extends Call<ApiResponse> {
    private final String method;
    private final String path;
    private final byte[] body;

    ApiCall(Session session, String method, String path, byte[] body) {
        super(session);
        String route = path.split("\\?", 2)[0];
        // The node would redirect, or take the path for that of another route.
        if (route.startsWith("/v1/") && (route + "/").contains("//")) {
            throw new IllegalArgumentException(method + " " + route + ": a name or an id is empty; give one");
        }
        this.method = requireNonNull(method, "method");
        this.path = path;
        this.body = body.clone();
    }

    @Override
    public void write(FrameWriter out, long requestId) {
        out.begin("request", requestId).text("method", method).text("path", path).bytes("body", body).end();
    }

    @Override
    boolean isRepeatable() {
        return method.equals("GET");
    }

    @Override
    void conclude(Reply reply) {
        if (reply.refusal() != null && reply.refusal().is(ErrorCodes.OVERLOADED)) {
            retryAfter(reply.refusal());
        } else {
            answer(new ApiResponse(reply.status(), reply.body()), reply.refusal());
        }
    }
}
