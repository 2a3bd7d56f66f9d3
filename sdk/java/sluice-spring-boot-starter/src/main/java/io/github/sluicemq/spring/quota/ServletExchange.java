package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import jakarta.servlet.http.HttpServletResponse;
import java.util.concurrent.Callable;
import org.springframework.http.HttpEntity;
import org.springframework.web.context.request.async.AsyncRequestNotUsableException;
import org.springframework.web.context.request.async.AsyncRequestTimeoutException;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.context.request.async.WebAsyncTask;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.servlet.ModelAndView;
import org.springframework.web.servlet.mvc.method.annotation.ResponseBodyEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;

/** A request to Spring MVC. Its calls are admitted on its own thread, which alone may set headers. */
final class ServletExchange extends WebExchange {
    /** What was current before it, as under a forward. */
    final Exchange outer;

    private final HandlerMethod handler;
    private final HttpServletResponse response;
    private volatile boolean used;
    /** The container reuses a response once its request has ended, and a late call must not read it. */
    private volatile boolean completed;

    ServletExchange(HandlerMethod handler, HttpServletResponse response, Exchange outer) {
        this.handler = handler;
        this.response = response;
        this.outer = outer;
    }

    boolean isUsed() {
        return used;
    }

    @Override
    HandlerMethod handler() {
        return handler;
    }

    @Override
    int status() {
        return completed ? HttpServletResponse.SC_GATEWAY_TIMEOUT : response.getStatus();
    }

    @Override
    public void admitted(Pass pass) {
        used = true;
        super.admitted(pass);
        writeFields(response::setHeader);
    }

    @Override
    public void refused(RefusedException refusal) {
        super.refused(refusal);
        writeFields(response::setHeader);
    }

    /** These have room for only one callback, which is the user's, so the request's own end is watched. */
    @Override
    public boolean goesOnAfter(Object value) {
        Object body = value instanceof HttpEntity<?> entity ? entity.getBody() : value;
        return body instanceof Callable || body instanceof WebAsyncTask || body instanceof DeferredResult
                || body instanceof ResponseBodyEmitter || body instanceof StreamingResponseBody
                || super.goesOnAfter(value);
    }

    @Override
    public int statusOf(Object value) {
        return value instanceof ModelAndView view && view.getStatus() != null ? view.getStatus().value()
                : super.statusOf(value);
    }

    /** Takes the result of asynchronous handling, before it is written. */
    void resume(Object result) {
        // A stream is bound to end by its client's leaving or by its timeout, and neither is the service's failure.
        if (result instanceof AsyncRequestNotUsableException
                || result instanceof AsyncRequestTimeoutException && response.isCommitted()) {
            abandon();
            return;
        }
        for (Call call : takeUnfinished()) {
            (result instanceof Throwable failure ? call.threw(failure) : call.returned(result)).join();
        }
    }

    void complete() {
        abandon();
        completed = true;
    }
}
