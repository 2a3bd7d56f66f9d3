package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.Guard;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Flow;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import org.springframework.core.KotlinDetector;
import org.springframework.core.ReactiveAdapterRegistry;
import org.springframework.core.ResolvableType;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.scheduling.annotation.Async;
import org.springframework.util.ClassUtils;
import reactor.core.scheduler.Schedulers;

/** Tells by a method's return type when its work ends. The reactive libraries may be absent. */
final class ReturnTypes {
    private static final ClassLoader LOADER = ReturnTypes.class.getClassLoader();
    private static final boolean STREAMS_PRESENT = ClassUtils.isPresent("org.reactivestreams.Publisher", LOADER);
    private static final boolean REACTOR_PRESENT = ClassUtils.isPresent("reactor.core.publisher.Flux", LOADER);
    private static final Set<String> PROMISES = Set.of(Callable.class.getName(), Future.class.getName(),
            CompletionStage.class.getName(), CompletableFuture.class.getName(),
            "org.springframework.web.context.request.async.DeferredResult",
            "org.springframework.web.context.request.async.WebAsyncTask");

    private ReturnTypes() {
    }

    static Invoker invokerOf(LimitedMethod limited, Supplier<Guard> guard) {
        Declaration declaration = limited.declaration;
        Method method = declaration.method();
        Class<?> type = declaredBy(declaration).toClass();
        boolean async = AnnotatedElementUtils.hasAnnotation(method, Async.class)
                || AnnotatedElementUtils.hasAnnotation(declaration.beanClass(), Async.class);
        if (KotlinDetector.isSuspendingFunction(method)) {
            throw declaration.mistake("a suspending function cannot be limited; return a Mono or a Flow");
        }
        if (type == CompletableFuture.class || type == CompletionStage.class) {
            return new FutureInvoker(limited, guard, async);
        }
        if (Future.class.isAssignableFrom(type) && !CompletionStage.class.isAssignableFrom(type) && !async) {
            throw declaration.mistake("a plain Future does not tell when it ends; return a CompletableFuture");
        }
        if (!isReactive(type)) {
            return new BlockingInvoker(limited, guard);
        }
        if (!REACTOR_PRESENT) {
            throw declaration.mistake("a reactive result needs Reactor; add io.projectreactor:reactor-core");
        }
        return ReactiveInvoker.of(limited, guard, type);
    }

    /** The type of the value that a call yields in the end, or null if it yields none. */
    static ResolvableType resultOf(Declaration declaration) {
        ResolvableType type = declaredBy(declaration);
        if (PROMISES.contains(type.toClass().getName()) || isReactive(type.toClass())) {
            type = type.getGeneric();
        }
        return ClassUtils.isVoidType(type.toClass()) ? null : type;
    }

    static boolean isReactive(Class<?> type) {
        return Flow.Publisher.class.isAssignableFrom(type) || STREAMS_PRESENT
                && !CompletionStage.class.isAssignableFrom(type)
                && ReactiveAdapterRegistry.getSharedInstance().getAdapter(type) != null;
    }

    static boolean isOnEventLoop() {
        return REACTOR_PRESENT && Schedulers.isInNonBlockingThread();
    }

    private static ResolvableType declaredBy(Declaration declaration) {
        // The methods of a JDK proxy, which some beans are, have lost their generic types.
        Method method = Proxy.isProxyClass(declaration.beanClass()) ? declaration.annotatedMethod()
                : declaration.method();
        return ResolvableType.forMethodReturnType(method, declaration.beanClass());
    }
}
