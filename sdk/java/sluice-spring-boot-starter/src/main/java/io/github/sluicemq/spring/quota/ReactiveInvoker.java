package io.github.sluicemq.spring.quota;

import io.github.sluicemq.Permit.Outcome;
import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.core.ReactiveAdapter;
import org.springframework.core.ReactiveAdapterRegistry;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.util.context.ContextView;

/**
 * Asks the quotas on each subscription, and holds the permit until that ends. The method itself is called only once it
 * is admitted, as it may do its work before it returns a publisher.
 */
final class ReactiveInvoker implements Invoker {
    private final LimitedMethod method;
    private final Supplier<Guard> guard;
    private final ReactiveAdapter adapter;

    private ReactiveInvoker(LimitedMethod method, Supplier<Guard> guard, ReactiveAdapter adapter) {
        this.method = method;
        this.guard = guard;
        this.adapter = adapter;
    }

    static Invoker of(LimitedMethod method, Supplier<Guard> guard, Class<?> type) {
        ReactiveAdapter adapter = ReactiveAdapterRegistry.getSharedInstance().getAdapter(type);
        if (!type.isAssignableFrom(adapter.getReactiveType())) {
            throw method.declaration.mistake("a " + type.getSimpleName() + " cannot be made for each call; return a "
                    + adapter.getReactiveType().getSimpleName());
        }
        return new ReactiveInvoker(method, guard, adapter);
    }

    @Override
    public Object invoke(ProxyMethodInvocation invocation) {
        Flux<Object> values = limit(invocation);
        return adapter.fromPublisher(adapter.isMultiValue() ? values : values.singleOrEmpty());
    }

    private Flux<Object> limit(ProxyMethodInvocation invocation) {
        try {
            QuotaRequest request = method.requestOf(invocation); // now, while the caller's thread locals are there
            return Flux.deferContextual(context -> subscribe(invocation, request, context));
        } catch (RuntimeException e) {
            return Flux.error(e);
        }
    }

    private Flux<Object> subscribe(ProxyMethodInvocation invocation, QuotaRequest request, ContextView context) {
        // Only a request's own thread has its thread locals, and may give a servlet's response headers. Below the
        // handler it waits for no room, as that would hold up the subscriptions beside this one.
        Exchange current = Exchange.current();
        boolean blocks = current != Exchange.NONE && !ReturnTypes.isOnEventLoop()
                && (!method.waits() || current.isHandledBy(invocation));
        Call call = new Call(method, invocation,
                blocks ? current : context.getOrDefault(Exchange.class, Exchange.NONE));
        CompletableFuture<Pass> entering = blocks ? enterNow(request) : guard.get().enterAsync(request);
        AtomicBoolean terminated = new AtomicBoolean();
        return Mono.fromFuture(entering, true)
                .map(pass -> Flux.defer(() -> run(call, pass)))
                .onErrorResume(RefusedException.class, e -> Mono.just(start(() -> call.refuse(e))))
                .flatMapMany(values -> values)
                .doOnTerminate(() -> terminated.set(true)) // some operators cancel as they are told of the end
                .doFinally(signal -> {
                    if (!terminated.get()) {
                        // The pass may have come without ever reaching the subscriber.
                        entering.cancel(false);
                        entering.thenAccept(pass -> pass.leaveAsync(Outcome.ABANDONED));
                    }
                });
    }

    private CompletableFuture<Pass> enterNow(QuotaRequest request) {
        try {
            return CompletableFuture.completedFuture(guard.get().enter(request));
        } catch (RuntimeException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private Flux<Object> run(Call call, Pass pass) {
        call.admit(pass);
        AtomicReference<Object> last = new AtomicReference<>();
        return start(call::proceed)
                .doOnNext(last::set)
                .onErrorResume(e -> Mono.fromFuture(call.threw(e), true).then(Mono.error(e)))
                .concatWith(Mono.fromFuture(() -> call.returned(last.get()), true));
    }

    private Flux<Object> start(Call.Body body) {
        try {
            return Flux.from(adapter.toPublisher(body.run()));
        } catch (Throwable e) {
            return Flux.error(e);
        }
    }
}
