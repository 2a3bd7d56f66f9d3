package io.github.sluicemq.spring.quota;

import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.aopalliance.intercept.MethodInterceptor;
import org.springframework.aop.framework.ProxyFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.context.ApplicationContext;
import org.springframework.core.MethodClassKey;
import org.springframework.core.Ordered;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.reactive.HandlerAdapter;
import org.springframework.web.reactive.HandlerResult;
import org.springframework.web.reactive.result.method.annotation.RequestMappingHandlerAdapter;
import org.springframework.web.server.ServerWebExchange;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/**
 * Keeps a limited WebFlux handler that returns no publisher off the event loop, as it has to wait for its quotas.
 * WebFlux can do that by itself, but has one such setting for all controllers, and that is the user's.
 */
final class BlockingHandlerAdapter implements HandlerAdapter, Ordered, DisposableBean {
    /** As many as a servlet container has, since each may wait for room. */
    private static final int MAX_THREADS = 200;
    private static final int MAX_QUEUED_PER_THREAD = 500;
    private static final int IDLE_SECONDS = 60;

    private final Scheduler threads =
            Schedulers.newBoundedElastic(MAX_THREADS, MAX_QUEUED_PER_THREAD, "sluice-handler", IDLE_SECONDS, true);
    private final RequestMappingHandlerAdapter delegate = new RequestMappingHandlerAdapter();
    private final Map<MethodClassKey, Boolean> supported = new ConcurrentHashMap<>();

    BlockingHandlerAdapter(RequestMappingHandlerAdapter standard, ApplicationContext context) throws Exception {
        delegate.setMessageReaders(standard.getMessageReaders());
        delegate.setWebBindingInitializer(standard.getWebBindingInitializer());
        delegate.setArgumentResolverConfigurer(standard.getArgumentResolverConfigurer());
        delegate.setContentTypeResolver(standard.getContentTypeResolver());
        delegate.setReactiveAdapterRegistry(standard.getReactiveAdapterRegistry());
        delegate.setApplicationContext(context);
        delegate.setBlockingExecutor(threads::schedule);
        delegate.setBlockingMethodPredicate(handler -> true);
        delegate.afterPropertiesSet();
    }

    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE;
    }

    @Override
    public boolean supports(Object handler) {
        if (!(handler instanceof HandlerMethod mapped)) {
            return false;
        }
        Method method = mapped.getMethod();
        return supported.computeIfAbsent(new MethodClassKey(method, mapped.getBeanType()), key ->
                !ReturnTypes.isReactive(method.getReturnType())
                        && Declaration.find(method, mapped.getBeanType()).isPresent());
    }

    @Override
    public Mono<HandlerResult> handle(ServerWebExchange exchange, Object handler) {
        HandlerMethod mapped = (HandlerMethod) handler;
        Object controller = within(ReactiveExchange.of(exchange), mapped.getBean());
        return delegate.handle(exchange, new HandlerMethod(controller, mapped.getMethod()).createWithValidateFlags());
    }

    @Override
    public void destroy() {
        threads.dispose();
    }

    /** Such a method cannot read the Reactor context, and WebFlux has no hook on the thread that calls it. */
    private static Object within(Exchange exchange, Object controller) {
        ProxyFactory proxy = new ProxyFactory();
        proxy.setTarget(controller);
        if (Proxy.isProxyClass(controller.getClass())) {
            proxy.setInterfaces(controller.getClass().getInterfaces());
        }
        proxy.addAdvice((MethodInterceptor) invocation -> {
            Exchange.CURRENT.set(exchange);
            try {
                return invocation.proceed();
            } finally {
                Exchange.CURRENT.remove();
            }
        });
        return proxy.getProxy(controller.getClass().getClassLoader());
    }
}
