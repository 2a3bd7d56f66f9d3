package io.github.sluicemq.guard;

import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.Grant;
import io.github.sluicemq.SluiceException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** A guard did not admit a call. Its words name no address, so they may go to the service's own callers. */
public final class RefusedException extends RuntimeException {
    /** The hint for a refusal whose end nobody can foresee. */
    static final Duration VAGUE_RETRY = Duration.ofSeconds(1);
    private static final long serialVersionUID = 1;
    private static final int TOO_MANY_REQUESTS = 429;
    private static final int SERVICE_UNAVAILABLE = 503;

    private final String code;
    private final String limit;
    private final Duration retryAfter;
    private final Grant grant;
    private final boolean duringOutage;

    private RefusedException(String code, String message, String limit, Duration retryAfter, Grant grant,
            boolean duringOutage) {
        super(message);
        this.code = code;
        this.limit = limit;
        this.retryAfter = retryAfter;
        this.grant = grant;
        this.duringOutage = duringOutage;
    }

    static RefusedException byCluster(SluiceException refusal) {
        return new RefusedException(refusal.code(), refusal.getMessage(), refusal.limit().orElse(""),
                refusal.retryAfter().orElse(Duration.ZERO),
                refusal instanceof SluiceException.QuotaRefusal byQuota ? byQuota.grant() : Grant.NONE, false);
    }

    static RefusedException unavailable(List<String> quotas) {
        return new RefusedException(ErrorCodes.UNAVAILABLE,
                "quota \"" + String.join(",", quotas) + "\" cannot be checked just now; retry shortly", "",
                VAGUE_RETRY, Grant.NONE, true);
    }

    static RefusedException behind() {
        return new RefusedException(ErrorCodes.UNAVAILABLE,
                "this service has more calls than it can ask quotas for; retry shortly", "", VAGUE_RETRY, Grant.NONE,
                false);
    }

    static RefusedException usedUp(Grant grant, Duration retryAfter) {
        return new RefusedException(ErrorCodes.QUOTA_EXCEEDED,
                "quota \"" + grant.quota() + "\" is used up; retry in " + retryAfter.toMillis() + "ms", grant.quota(),
                retryAfter, grant, true);
    }

    static RefusedException overBurst(Grant grant, long cost) {
        return new RefusedException(ErrorCodes.OVER_BURST, "quota \"" + grant.quota() + "\" cannot grant " + cost
                + " at once just now, as its most is " + grant.capacity() + "; ask for fewer", grant.quota(),
                Duration.ZERO, grant, true);
    }

    /**
     * One of {@link ErrorCodes}: {@code quota_exceeded}, {@code over_burst} or {@code breaker_open} from a quota,
     * {@code metadata_full} or {@code disk_full} with no room for a new key, or {@code unavailable} in an outage or
     * a flood of calls.
     */
    public String code() {
        return code;
    }

    /** Whether no quota said no, but they could not be asked. */
    public boolean isUnavailable() {
        return code.equals(ErrorCodes.UNAVAILABLE);
    }

    /** Whether an {@link OutagePolicy} refused, and not the cluster. */
    public boolean duringOutage() {
        return duringOutage;
    }

    /** The quota or meter that had no room, if one is the cause. */
    public Optional<String> limit() {
        return Optional.of(limit).filter(name -> !name.isEmpty());
    }

    /** When to try again; empty if waiting is not known to help. */
    public Optional<Duration> retryAfter() {
        return Optional.of(retryAfter).filter(wait -> !wait.isZero());
    }

    /** The state of the quota that refused. */
    public Grant grant() {
        return grant;
    }

    /** 429, or 503 if the quotas could not be asked. */
    public int httpStatus() {
        return isUnavailable() ? SERVICE_UNAVAILABLE : TOO_MANY_REQUESTS;
    }

    /** Those of {@code RateLimit-Policy}, {@code RateLimit} and {@code Retry-After} that have something to say. */
    public Map<String, String> headers() {
        return RateLimitHeaders.of(grant, retryAfter);
    }

    /** The body for a response, as the cluster's own routes write it. It is ASCII. */
    public String toJson() {
        return "{\"code\":" + quote(code) + ",\"message\":" + quote(getMessage())
                + limit().map(name -> ",\"limit\":" + quote(name)).orElse("")
                + retryAfter().map(wait -> ",\"retry_after_ms\":" + wait.toMillis()).orElse("") + "}";
    }

    private static String quote(String text) {
        StringBuilder json = new StringBuilder("\"");
        for (char c : text.toCharArray()) {
            if (c == '"' || c == '\\') {
                json.append('\\').append(c);
            } else if (c < ' ' || c > '~' || c == '<' || c == '>' || c == '&') {
                json.append(String.format("\\u%04x", (int) c));
            } else {
                json.append(c);
            }
        }
        return json.append('"').toString();
    }
}
