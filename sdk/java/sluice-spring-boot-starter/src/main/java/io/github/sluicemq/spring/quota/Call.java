package io.github.sluicemq.spring.quota;

import io.github.sluicemq.Permit.Outcome;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.interceptor.ExposeInvocationInterceptor;

/**
 * One call of a limited method, from its admission to the outcome that it leaves with. The futures that it returns
 * never fail, and complete when its caller may be told.
 */
final class Call {
    private static final int CLIENT_ERROR = 400;
    private static final int TOO_MANY_REQUESTS = 429;
    private static final int SERVER_ERROR = 500;

    private final LimitedMethod method;
    private final ProxyMethodInvocation invocation;
    private final Exchange exchange;
    private final boolean isHandler;
    private volatile Pass pass;
    /** An exception of a handler, whose outcome waits for the status that it is answered with. */
    private volatile Throwable unanswered;

    /** The method, or its fallback. */
    interface Body {
        Object run() throws Throwable;
    }

    Call(LimitedMethod method, ProxyMethodInvocation invocation, Exchange exchange) {
        this.method = method;
        this.invocation = invocation;
        this.exchange = exchange;
        isHandler = exchange.isHandledBy(invocation);
    }

    void admit(Pass granted) {
        pass = granted;
        method.admitted(granted);
        exchange.admitted(granted);
    }

    Object refuse(RefusedException refusal) throws Throwable {
        exchange.refused(refusal);
        return method.answer(invocation, refusal);
    }

    /** It may run on another thread, and again for each subscription. Aspects look for their invocation there. */
    Object proceed() throws Throwable {
        Body body = () -> ExposeInvocationInterceptor.INSTANCE.invoke(invocation.invocableClone());
        return method.reserves() ? Reservation.during(method, pass, body) : body.run();
    }

    CompletableFuture<Void> ended(Object value, Throwable failure) {
        return failure == null ? returned(value) : threw(failure);
    }

    CompletableFuture<Void> returned(Object value) {
        method.reportUsed(pass, invocation, value);
        if (exchange.goesOnAfter(value) || isHandler && exchange.isStreamed(value)) {
            return exchange.holdToTheEnd(this);
        }
        return pass.leaveAsync(isHandler ? outcomeOf(exchange.statusOf(value)) : Outcome.OK);
    }

    CompletableFuture<Void> threw(Throwable failure) {
        Optional<Outcome> byRule = method.failureRules.outcomeOf(failure);
        if (byRule.isEmpty() && isHandler) {
            unanswered = failure;
            return exchange.holdToTheEnd(this);
        }
        return pass.leaveAsync(byRule.orElse(Outcome.FAILED));
    }

    /** Ends a call that its exchange has held. The failure is the exchange's own, or null. */
    void responded(int status, Throwable failure) {
        Throwable cause = unanswered == null ? failure : unanswered;
        if (cause == null) {
            pass.leaveAsync(outcomeOf(status));
        } else {
            pass.leaveAsync(method.failureRules.outcomeOf(cause)
                    .orElse(status < CLIENT_ERROR ? Outcome.FAILED : outcomeOf(status)));
        }
    }

    boolean hasThrown() {
        return unanswered != null;
    }

    private static Outcome outcomeOf(int status) {
        if (status >= SERVER_ERROR) {
            return Outcome.FAILED;
        }
        return status == TOO_MANY_REQUESTS ? Outcome.ABANDONED : Outcome.OK;
    }
}
