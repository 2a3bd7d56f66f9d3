import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.sluicemq.SluiceException;
import java.net.URLDecoder;
import java.net.URLEncoder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.StringJoiner;
import java.util.concurrent.CompletionException;

/** A line of input, and the way to answer it. The package comment of test/conformance has the protocol. */
record Command(String id, String verb, Map<String, List<byte[]>> fields) {
    static Command parse(String line) {
        String[] parts = line.split(" ", 3);
        Map<String, List<byte[]>> fields = new HashMap<>();
        for (String pair : parts[2].split("&")) {
            String[] halves = pair.split("=", 2);
            fields.computeIfAbsent(URLDecoder.decode(halves[0], UTF_8), name -> new ArrayList<>())
                    .add(URLDecoder.decode(halves[1], ISO_8859_1).getBytes(ISO_8859_1));
        }
        return new Command(parts[0], parts[1], fields);
    }

    boolean has(String name) {
        return fields.containsKey(name);
    }

    String text(String name) {
        return has(name) ? new String(fields.get(name).get(0), UTF_8) : "";
    }

    int number(String name, int otherwise) {
        return has(name) ? Integer.parseInt(text(name)) : otherwise;
    }

    Optional<Duration> duration(String name) {
        return has(name) ? Optional.of(Duration.ofMillis(number(name, 0))) : Optional.empty();
    }

    void emit(String kind, Map<String, ?> values) {
        StringJoiner form = new StringJoiner("&", id + " " + kind + " ", "");
        values.forEach((name, value) -> {
            if (!Boolean.FALSE.equals(value)) {
                form.add(encode(name) + "=" + encode(Boolean.TRUE.equals(value) ? 1 : value));
            }
        });
        System.out.println(form);
    }

    private static String encode(Object value) {
        return value instanceof byte[] bytes ? URLEncoder.encode(new String(bytes, ISO_8859_1), ISO_8859_1)
                : URLEncoder.encode(value.toString(), UTF_8);
    }

    void answer(Map<String, ?> result, Throwable failure) {
        if (failure == null) {
            emit("ok", result);
        } else if (failure instanceof CompletionException) {
            answer(result, failure.getCause());
        } else if (failure instanceof SluiceException e) {
            emit("error", Map.of("code", e.code(), "message", e.getMessage(), "limit", e.limit().orElse(""),
                    "retry_after_ms", e.retryAfter().orElse(Duration.ZERO).toMillis()));
        } else {
            // This is how Java refuses an argument, where the other languages have an error with a code.
            String code = failure instanceof IllegalArgumentException ? "bad_request" : "other";
            emit("error", Map.of("code", code, "message", failure));
        }
    }
}
