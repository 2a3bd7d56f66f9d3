package io.github.sluicemq.spring.quota;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.Pass;
import io.github.sluicemq.guard.RefusedException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.function.Supplier;
import org.springframework.aop.ProxyMethodInvocation;

/**
 * Holds a permit until the method's future completes. The caller's future completes after that, so that what it does
 * next finds the room free. The method runs on the caller's thread, with its thread locals, unless that must not wait.
 */
final class FutureInvoker implements Invoker {
    private final LimitedMethod method;
    private final Supplier<Guard> guard;
    /** Under {@code @Async} the caller is a thread of the executor that the method is meant to run on. */
    private final boolean async;

    FutureInvoker(LimitedMethod method, Supplier<Guard> guard, boolean async) {
        this.method = method;
        this.guard = guard;
        this.async = async;
    }

    @Override
    public Object invoke(ProxyMethodInvocation invocation) {
        Exchange exchange = Exchange.current();
        boolean blocks = !ReturnTypes.isOnEventLoop() && (async || !method.waits() || exchange.isHandledBy(invocation));
        Call call = new Call(method, invocation, blocks ? exchange : Exchange.NONE);
        CompletableFuture<Object> result = new CompletableFuture<>();
        CompletableFuture<Pass> entering = enter(invocation, blocks);
        entering.whenComplete((pass, failure) -> {
            if (failure == null) {
                call.admit(pass);
                run(call, result);
            } else if (failure instanceof RefusedException refusal) {
                answer(call, refusal, result);
            } else {
                result.completeExceptionally(failure);
            }
        });
        result.whenComplete((value, failure) -> entering.cancel(false));
        return result;
    }

    private CompletableFuture<Pass> enter(ProxyMethodInvocation invocation, boolean blocks) {
        try {
            QuotaRequest request = method.requestOf(invocation);
            return blocks ? CompletableFuture.completedFuture(guard.get().enter(request))
                    : guard.get().enterAsync(request);
        } catch (RuntimeException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    private static void run(Call call, CompletableFuture<Object> result) {
        CompletableFuture<?> work = start(call::proceed);
        work.whenComplete((value, failure) ->
                call.ended(value, failure).thenRun(() -> complete(result, value, failure)));
        passBack(result, work);
    }

    private static void answer(Call call, RefusedException refusal, CompletableFuture<Object> result) {
        CompletableFuture<?> answer = start(() -> call.refuse(refusal));
        answer.whenComplete((value, failure) -> complete(result, value, failure));
        passBack(result, answer);
    }

    private static CompletableFuture<?> start(Call.Body body) {
        try {
            return body.run() instanceof CompletionStage<?> stage ? stage.toCompletableFuture()
                    : CompletableFuture.completedFuture(null);
        } catch (Throwable e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /** A caller who cancels its future, or times it out, would have done so to the method's own. */
    private static void passBack(CompletableFuture<Object> result, CompletableFuture<?> work) {
        result.whenComplete((value, failure) -> {
            if (work.isDone()) {
                return;
            }
            if (failure == null || result.isCancelled()) {
                work.cancel(true);
            } else {
                work.completeExceptionally(failure);
            }
        });
    }

    private static void complete(CompletableFuture<Object> result, Object value, Throwable failure) {
        if (failure == null) {
            result.complete(value);
        } else {
            result.completeExceptionally(failure);
        }
    }
}
