package io.github.sluicemq.spring.messaging;

import static org.springframework.core.annotation.AnnotatedElementUtils.hasAnnotation;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.MessageHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.ExecutionException;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.messaging.handler.HandlerMethod;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.ReflectionUtils;
import reactor.core.publisher.Mono;

/**
 * Calls a listener's method through its bean's proxy. It waits for an asynchronous result on the handler's thread, so
 * that such work counts toward the concurrency, keeps its lease and is waited for at shutdown, like any other.
 */
final class ListenerMethod implements MessageHandler {
    /** Known by name, as a service need not have Reactor. */
    private static final String MONO = "reactor.core.publisher.Mono";

    private final Object bean;
    private final Method invocable;
    private final Arguments arguments;

    ListenerMethod(Object bean, Method method, ConfigurableBeanFactory beans, Payloads payloads) {
        check(bean, method);
        this.bean = bean;
        invocable = AopUtils.selectInvocableMethod(method, bean.getClass());
        ReflectionUtils.makeAccessible(invocable);
        arguments = new Arguments(new HandlerMethod(bean, method).getMethodParameters(), beans, payloads);
    }

    private static void check(Object bean, Method method) {
        int modifiers = method.getModifiers();
        Class<?> result = method.getReturnType();
        if (Modifier.isPrivate(modifiers) || Modifier.isStatic(modifiers)
                || Modifier.isFinal(modifiers) && AopUtils.isCglibProxy(bean)) {
            throw new IllegalArgumentException(
                    "no proxy can call a method that is private, static or final; remove that word");
        }
        if (result != void.class && !CompletionStage.class.isAssignableFrom(result) && !result.getName().equals(MONO)) {
            throw new IllegalArgumentException("it returns " + result.getSimpleName()
                    + ", which would be lost; return void, a CompletableFuture or a Mono");
        }
        if (hasAnnotation(method, SendTo.class)) {
            throw new IllegalArgumentException("@SendTo is not supported; publish with a SluiceTemplate");
        }
        if (result == void.class && (hasAnnotation(method, Async.class)
                || hasAnnotation(AopProxyUtils.ultimateTargetClass(bean), Async.class))) {
            throw new IllegalArgumentException("with @Async its message would be acked before the work is done; "
                    + "return a CompletableFuture, or use the listener's concurrency");
        }
    }

    @Override
    public void handle(Delivery delivery) throws Exception {
        Object[] values = arguments.from(delivery);
        try {
            await(invocable.invoke(bean, values));
        } catch (InvocationTargetException | ExecutionException e) {
            ReflectionUtils.rethrowException(Refusals.asSnooze(e.getCause()));
        }
    }

    private void await(Object result) throws InterruptedException, ExecutionException {
        if (invocable.getReturnType() == void.class) {
            return;
        }
        if (result == null) {
            throw new IllegalStateException(invocable.getName() + " returned null, so its end cannot be awaited");
        }
        CompletableFuture<?> end =
                result instanceof CompletionStage<?> stage ? stage.toCompletableFuture() : Reactor.subscribe(result);
        try {
            end.get();
        } catch (InterruptedException e) {
            end.cancel(true);
            throw e;
        }
    }

    /** Is loaded only for a method that returns a {@code Mono}. */
    private static final class Reactor {
        static CompletableFuture<Void> subscribe(Object mono) {
            return ((Mono<?>) mono).then().contextCapture().toFuture();
        }
    }
}
