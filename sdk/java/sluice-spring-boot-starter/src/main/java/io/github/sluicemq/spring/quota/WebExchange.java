package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.BiConsumer;
import java.util.stream.BaseStream;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.core.io.Resource;
import org.springframework.core.io.support.ResourceRegion;
import org.springframework.http.HttpEntity;
import org.springframework.http.HttpHeaders;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.ProblemDetail;
import org.springframework.http.ResponseEntity;
import org.springframework.web.ErrorResponse;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.method.HandlerMethod;

/** What MVC and WebFlux have in common. An exchange may be used by several threads. */
abstract class WebExchange implements Exchange {
    /** Bounds the quotas that a response describes, as a server refuses to send long headers. */
    private static final int MAX_DESCRIBED = 8;
    private static final List<String> FIELDS = List.of("RateLimit-Policy", "RateLimit");

    /** The latest fields of each quota, in the order in which they were last asked. */
    private final Map<String, Map<String, String>> fields = new LinkedHashMap<>();
    private final List<Call> held = new ArrayList<>();
    private boolean ended;

    /** Null if no method of a controller handles the request. */
    abstract HandlerMethod handler();

    abstract int status();

    @Override
    public final boolean isHandledBy(ProxyMethodInvocation invocation) {
        HandlerMethod handler = handler();
        Method called = invocation.getMethod();
        return handler != null && handler.getMethod().getName().equals(called.getName())
                && handler.getMethod().getDeclaringClass().isInstance(invocation.getProxy())
                && Arrays.equals(handler.getMethod().getParameterTypes(), called.getParameterTypes());
    }

    @Override
    public void admitted(Pass pass) {
        describe(pass.grant().quota(), pass.headers());
    }

    @Override
    public void refused(RefusedException refusal) {
        describe(refusal.grant().quota(), refusal.headers());
    }

    @Override
    public boolean goesOnAfter(Object value) {
        return value instanceof HttpEntity<?> entity && entity.getBody() != null
                && (entity.getBody() instanceof CompletionStage || ReturnTypes.isReactive(entity.getBody().getClass()))
                || value != null && ReturnTypes.isReactive(value.getClass());
    }

    /** Other bodies are not waited for, as a client that has read one would find its own permit still held. */
    @Override
    public final boolean isStreamed(Object value) {
        Object body = value instanceof HttpEntity<?> entity ? entity.getBody() : value;
        return body instanceof Resource || body instanceof ResourceRegion || body instanceof BaseStream
                || body instanceof Iterator || body instanceof List<?> list && !list.isEmpty()
                        && list.get(0) instanceof ResourceRegion;
    }

    @Override
    public int statusOf(Object value) {
        if (value instanceof ResponseEntity<?> entity) {
            return entity.getStatusCode().value();
        } else if (value instanceof ErrorResponse error) {
            return error.getStatusCode().value();
        } else if (value instanceof ProblemDetail problem) {
            return problem.getStatus();
        }
        ResponseStatus declared = handler().getMethodAnnotation(ResponseStatus.class);
        return declared == null ? status() : declared.code().value();
    }

    @Override
    public final synchronized CompletableFuture<Void> holdToTheEnd(Call call) {
        if (ended) {
            call.responded(HttpStatus.OK.value(), new CancellationException());
        } else {
            held.add(call);
        }
        return CompletableFuture.completedFuture(null);
    }

    /** Takes out the held calls that have not thrown, and so wait for a result. */
    final synchronized List<Call> takeUnfinished() {
        List<Call> unfinished = held.stream().filter(call -> !call.hasThrown()).toList();
        held.removeAll(unfinished);
        return unfinished;
    }

    /** Ends the held calls. The failure is one that no exception handler has answered, or null. */
    final synchronized void end(Throwable failure) {
        ended = true;
        held.forEach(call -> call.responded(failure == null ? status() : statusAfter(failure), failure));
        held.clear();
    }

    /** Ends the held calls of a request whose client has left. */
    final void abandon() {
        end(new CancellationException());
    }

    /** Each field is a list, with an item for each quota. */
    final synchronized void writeFields(BiConsumer<String, String> response) {
        if (!fields.isEmpty()) {
            for (String name : FIELDS) {
                response.accept(name, String.join(", ", fields.values().stream().map(of -> of.get(name)).toList()));
            }
        }
    }

    /** The headers of a refusal's response, but for the fields that its exchange writes. */
    static void writeRefusalHeaders(RefusedException refusal, BiConsumer<String, String> response) {
        refusal.headers().forEach((name, value) -> {
            if (!FIELDS.contains(name)) {
                response.accept(name, value);
            }
        });
        response.accept(HttpHeaders.CONTENT_TYPE, MediaType.APPLICATION_JSON_VALUE);
        response.accept(HttpHeaders.CACHE_CONTROL, "no-store");
        response.accept("X-Content-Type-Options", "nosniff");
    }

    private synchronized void describe(String quota, Map<String, String> headers) {
        if (headers.keySet().containsAll(FIELDS)) {
            fields.remove(quota);
            fields.put(quota, headers);
        }
        if (fields.size() > MAX_DESCRIBED) {
            fields.remove(fields.keySet().iterator().next());
        }
    }

    /** The status that the layers outside will give an exception. */
    private int statusAfter(Throwable failure) {
        if (failure instanceof CancellationException) {
            return status();
        }
        if (failure instanceof ErrorResponse error) {
            return error.getStatusCode().value();
        }
        ResponseStatus declared = AnnotatedElementUtils.findMergedAnnotation(failure.getClass(), ResponseStatus.class);
        if (declared != null) {
            return declared.code().value();
        }
        return (isDenial(failure.getClass()) ? HttpStatus.FORBIDDEN : HttpStatus.INTERNAL_SERVER_ERROR).value();
    }

    private static boolean isDenial(Class<?> type) {
        return type != null && (type.getName().equals("org.springframework.security.access.AccessDeniedException")
                || type.getName().equals("org.springframework.security.core.AuthenticationException")
                || isDenial(type.getSuperclass()));
    }
}
