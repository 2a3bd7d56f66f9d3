package io.github.sluicemq.spring.dubbo;

import io.github.sluicemq.ErrorCodes;
import io.github.sluicemq.guard.RefusedException;
import java.time.Duration;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.dubbo.rpc.RpcException;

/**
 * Why a quota refused a Dubbo call. It travels at the end of the exception's message, which is all of an exception
 * that every protocol carries, and which a caller without Sluice's classes can read too.
 *
 * @param code one of {@link ErrorCodes}, as {@link RefusedException#code()} gives it
 * @param retryAfter when to try again; empty if waiting is not known to help
 */
public record DubboRefusal(String code, Optional<Duration> retryAfter) {
    private static final Pattern MARK = Pattern.compile("\\[sluice code=(\\w+)(?: retry_after_ms=(\\d{1,18}))?]");

    /** The refusal that a call has failed with, or empty if it failed for another reason. */
    public static Optional<DubboRefusal> of(Throwable failure) {
        if (!(failure instanceof RpcException) || failure.getMessage() == null) {
            return Optional.empty();
        }
        Matcher mark = MARK.matcher(failure.getMessage());
        if (!mark.find()) {
            return Optional.empty();
        }
        return Optional.of(new DubboRefusal(mark.group(1),
                Optional.ofNullable(mark.group(2)).map(Long::parseLong).map(Duration::ofMillis)));
    }

    static String describe(RefusedException refusal) {
        return refusal.getMessage() + " [sluice code=" + refusal.code()
                + refusal.retryAfter().map(wait -> " retry_after_ms=" + wait.toMillis()).orElse("") + "]";
    }
}
