package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.spring.RateLimited;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Supplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.ProxyMethodInvocation;

/** Asks the quotas on the caller's thread. */
final class BlockingInvoker implements Invoker {
    private static final Logger LOG = LoggerFactory.getLogger(RateLimited.class);

    private final LimitedMethod method;
    private final Supplier<Guard> guard;
    private final AtomicBoolean warned = new AtomicBoolean();

    BlockingInvoker(LimitedMethod method, Supplier<Guard> guard) {
        this.method = method;
        this.guard = guard;
    }

    @Override
    public Object invoke(ProxyMethodInvocation invocation) throws Throwable {
        if (ReturnTypes.isOnEventLoop() && !warned.getAndSet(true)) {
            LOG.warn("{} blocks an event loop while it asks its quotas; return a Mono", method.declaration);
        }
        Call call = new Call(method, invocation, Exchange.current());
        try {
            call.admit(guard.get().enter(method.requestOf(invocation)));
        } catch (RefusedException e) {
            return call.refuse(e);
        }
        Object value;
        try {
            value = call.proceed();
        } catch (Throwable e) {
            call.threw(e).join();
            throw e;
        }
        if (value instanceof CompletionStage<?> stage) {
            stage.whenComplete(call::ended);
        } else {
            call.returned(value).join();
        }
        return value;
    }
}
