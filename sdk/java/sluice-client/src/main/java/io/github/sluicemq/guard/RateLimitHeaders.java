package io.github.sluicemq.guard;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.sluicemq.Grant;
import java.time.Duration;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.Map;

/** The fields of the IETF draft "RateLimit header fields for HTTP", as the cluster's own routes write them. */
final class RateLimitHeaders {
    /** The largest integer of a structured field (RFC 9651). */
    private static final long MAX_INTEGER = 999_999_999_999_999L;
    private static final String PLAIN_MARKS = "-_.~$&+=:@";
    private static final HexFormat HEX = HexFormat.of().withUpperCase();

    private RateLimitHeaders() {
    }

    static Map<String, String> of(Grant grant, Duration retryAfter) {
        Map<String, String> headers = new LinkedHashMap<>();
        if (grant.capacity() > 0) {
            String name = '"' + escape(grant.quota()) + '"';
            // The draft wants both fields to name the same moment.
            Duration reset = retryAfter.isZero() ? grant.reset() : retryAfter;
            headers.put("RateLimit-Policy", name + ";q=" + Math.min(grant.capacity(), MAX_INTEGER));
            headers.put("RateLimit", name + ";r=" + Math.min(grant.remaining(), MAX_INTEGER)
                    + (reset.isZero() ? "" : ";t=" + seconds(reset)));
        }
        if (!retryAfter.isZero()) {
            headers.put("Retry-After", Long.toString(seconds(retryAfter)));
        }
        return headers;
    }

    /** Rounds up, so that a caller who waits that long is not early. */
    private static long seconds(Duration time) {
        return time.getSeconds() + (time.getNano() > 0 ? 1 : 0);
    }

    /** A field's string is printable ASCII, and a quota's name need not be. */
    private static String escape(String name) {
        StringBuilder escaped = new StringBuilder();
        for (byte b : name.getBytes(UTF_8)) {
            if (b > 0 && (Character.isLetterOrDigit(b) || PLAIN_MARKS.indexOf(b) >= 0)) {
                escaped.append((char) b);
            } else {
                escaped.append('%').append(HEX.toHexDigits(b));
            }
        }
        return escaped.toString();
    }
}
