package io.github.sluicemq.spring.quota;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.context.ApplicationContext;
import org.springframework.core.KotlinDetector;
import org.springframework.core.MethodClassKey;
import org.springframework.core.Ordered;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.DispatchExceptionHandler;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * Calls two kinds of WebFlux handlers. A limited one that returns no publisher waits for its quotas, and so is kept off
 * the event loop: WebFlux has one such setting for all controllers, and that is the user's. One whose catch-all comes
 * before {@link RefusalAdvice} has its refusals diverted to that.
 */
final class ReactiveHandlerAdapter implements HandlerAdapter, Ordered, DisposableBean {
    /** As many as a servlet container has, since each may wait for room. */
    private static final int MAX_THREADS = 200;
    private static final int MAX_QUEUED_PER_THREAD = 500;
    private static final int IDLE_SECONDS = 60;

    private final Scheduler threads =
            Schedulers.newBoundedElastic(MAX_THREADS, MAX_QUEUED_PER_THREAD, "sluice-handler", IDLE_SECONDS, true);
    private final RequestMappingHandlerAdapter blocking = new RequestMappingHandlerAdapter();
    private final RequestMappingHandlerAdapter standard;
    private final ExceptionHandlers handlers;
    private final RefusalAdvice advice;
    private final Map<MethodClassKey, Needs> needs = new ConcurrentHashMap<>();

    private record Needs(boolean blocks, boolean hasEarlyCatchAll, boolean canBeProxied) {
        boolean any() {
            return blocks || hasEarlyCatchAll;
        }
    }

    ReactiveHandlerAdapter(RequestMappingHandlerAdapter standard, ExceptionHandlers handlers, RefusalAdvice advice,
            ApplicationContext context) throws Exception {
        this.standard = standard;
        this.handlers = handlers;
        this.advice = advice;
        blocking.setMessageReaders(standard.getMessageReaders());
        blocking.setWebBindingInitializer(standard.getWebBindingInitializer());
        blocking.setArgumentResolverConfigurer(standard.getArgumentResolverConfigurer());
        blocking.setContentTypeResolver(standard.getContentTypeResolver());
        blocking.setReactiveAdapterRegistry(standard.getReactiveAdapterRegistry());
        blocking.setApplicationContext(context);
        blocking.setBlockingExecutor(threads::schedule);
        blocking.setBlockingMethodPredicate(handler -> true);
        blocking.afterPropertiesSet();
    }

    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE;
    }

    @Override
    public boolean supports(Object handler) {
        return handler instanceof HandlerMethod mapped && needsOf(mapped).any();
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        HandlerMethod mapped = (HandlerMethod) handler;
        Needs needed = needsOf(mapped);
        boolean blocks = needed.blocks;
        AtomicReference<Object> owner = new AtomicReference<>(mapped.getBean());
        Consumer<Throwable> divert = failure -> {
            if (FailureRules.refusalIn(failure).isPresent() && handlers.catchAllTakes(failure, mapped)) {
                owner.set(advice);
            }
        };
        HandlerMethod called = blocks || needed.canBeProxied
                ? watched(mapped, blocks ? ReactiveExchange.of(exchange) : Exchange.NONE, divert) : mapped;
        return (blocks ? blocking : standard).handle(exchange, new DivertedHandler(called, owner::get))
                .doOnNext(result -> {
                    DispatchExceptionHandler usual = result.getExceptionHandler();
                    if (usual != null) {
                        result.setExceptionHandler((failed, failure) -> {
                            divert.accept(failure);
                            return usual.handleError(failed, failure);
                        });
                    }
                });
    }

    @Override
    public void destroy() {
        threads.dispose();
    }

    private Needs needsOf(HandlerMethod mapped) {
        Method method = mapped.getMethod();
        return needs.computeIfAbsent(new MethodClassKey(method, mapped.getBeanType()), key -> new Needs(
                !ReturnTypes.isReactive(method.getReturnType())
                        && Declaration.find(method, mapped.getBeanType()).isPresent(),
                handlers.hasEarlyCatchAll(mapped), canBeProxied(method, mapped.getBeanType())));
    }

    /** A controller that has no advice need not be one that a subclass can stand in for. */
    private static boolean canBeProxied(Method method, Class<?> type) {
        int modifiers = method.getModifiers();
        boolean visible = Modifier.isPublic(modifiers) || Modifier.isProtected(modifiers)
                || !Modifier.isPrivate(modifiers) && method.getDeclaringClass().getPackage() == type.getPackage();
        return visible && !Modifier.isFinal(modifiers) && !Modifier.isStatic(modifiers)
                && !KotlinDetector.isSuspendingFunction(method)
                && !Modifier.isFinal(type.getModifiers()) && !type.isSealed()
                && Stream.of(type.getDeclaredConstructors()).anyMatch(made -> !Modifier.isPrivate(made.getModifiers()));
    }

    /** WebFlux has no hook on the thread that calls a method, and none between its failure and the answer. */
    private static HandlerMethod watched(HandlerMethod mapped, Exchange exchange, Consumer<Throwable> onFailure) {
        Object controller = mapped.getBean();
        ProxyFactory proxy = new ProxyFactory();
        proxy.setTarget(controller);
        if (Proxy.isProxyClass(controller.getClass())) {
            proxy.setInterfaces(controller.getClass().getInterfaces());
        }
        proxy.addAdvice((MethodInterceptor) invocation -> {
            Exchange.CURRENT.set(exchange);
            try {
                Object value = invocation.proceed();
                return value instanceof Mono<?> mono && invocation.getMethod().getReturnType() == Mono.class
                        ? mono.doOnError(onFailure) : value;
            } catch (Throwable e) {
                onFailure.accept(e);
                throw e;
            } finally {
                Exchange.CURRENT.remove();
            }
        });
        return new HandlerMethod(proxy.getProxy(controller.getClass().getClassLoader()), mapped.getMethod())
                .createWithValidateFlags();
    }
}
