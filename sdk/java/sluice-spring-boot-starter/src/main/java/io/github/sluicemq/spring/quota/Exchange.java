package io.github.sluicemq.spring.quota;

import static java.util.Objects.requireNonNullElse;

import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import java.util.concurrent.CompletableFuture;
import org.springframework.aop.ProxyMethodInvocation;

/** The HTTP request that a call is made for, in terms that need no web library. By default there is none. */
interface Exchange {
    Exchange NONE = new Exchange() { };
    ThreadLocal<Exchange> CURRENT = new ThreadLocal<>();

    static Exchange current() {
        return requireNonNullElse(CURRENT.get(), NONE);
    }

    /** Whether this is the call of the controller's method, and not one below it. */
    default boolean isHandledBy(ProxyMethodInvocation invocation) {
        return false;
    }

    default void admitted(Pass pass) {
    }

    default void refused(RefusedException refusal) {
    }

    /** Whether a returned value stands for work that the web layer is yet to do, as a stream does. */
    default boolean goesOnAfter(Object value) {
        return false;
    }

    /** Whether the handler's value is a body that is read only as it is sent, as a file is. */
    default boolean isStreamed(Object value) {
        return false;
    }

    /** The status that the handler's value will be sent with. */
    default int statusOf(Object value) {
        throw new IllegalStateException("there is no request");
    }

    /** Keeps the call's permit until the response has ended. */
    default CompletableFuture<Void> holdToTheEnd(Call call) {
        throw new IllegalStateException("there is no request");
    }
}
