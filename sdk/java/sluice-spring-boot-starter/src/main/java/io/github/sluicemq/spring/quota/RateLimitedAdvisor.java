package io.github.sluicemq.spring.quota;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.spring.RateLimited;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.aopalliance.aop.Advice;
import org.aopalliance.intercept.MethodInterceptor;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.Pointcut;
import org.springframework.aop.PointcutAdvisor;
import org.springframework.aop.ProxyMethodInvocation;
import org.springframework.aop.support.StaticMethodMatcherPointcut;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.MethodClassKey;
import org.springframework.core.Ordered;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;
import org.springframework.util.function.SingletonSupplier;

/** Puts an invoker in front of each limited method. */
final class RateLimitedAdvisor extends StaticMethodMatcherPointcut implements PointcutAdvisor, Ordered {
    private final BeanFactory beans;
    private final Environment environment;
    /** An advisor is made before ordinary beans, which must not be made along with it. */
    private final Supplier<Guard> guard;
    private final KeyCheck keyCheck;
    private final Map<Class<?>, List<Declaration>> declarations = new ConcurrentHashMap<>();
    private final Map<MethodClassKey, Invoker> invokers = new ConcurrentHashMap<>();
    private final Set<String> quotas = ConcurrentHashMap.newKeySet();
    private final MethodInterceptor advice = this::invoke;

    RateLimitedAdvisor(BeanFactory beans, Environment environment) {
        this.beans = beans;
        this.environment = environment;
        guard = SingletonSupplier.of(() -> beans.getBean(Guard.class));
        keyCheck = new KeyCheck(SingletonSupplier.of(() -> beans.getBean(SluiceClient.class)));
        setClassFilter(type -> !declarationsOf(type).isEmpty());
    }

    @Override
    public boolean matches(Method method, Class<?> beanClass) {
        return Declaration.find(method, ClassUtils.getUserClass(beanClass)).isPresent();
    }

    @Override
    public Pointcut getPointcut() {
        return this;
    }

    @Override
    public Advice getAdvice() {
        return advice;
    }

    @Override
    public int getOrder() {
        return RateLimited.ORDER;
    }

    /** Also those that no proxy would see. Every bean is searched at start-up, and so each class only once. */
    List<Declaration> declarationsOf(Class<?> type) {
        return declarations.computeIfAbsent(ClassUtils.getUserClass(type), beanClass ->
                Stream.of(ReflectionUtils.getUniqueDeclaredMethods(beanClass, ReflectionUtils.USER_DECLARED_METHODS))
                        .flatMap(method -> Declaration.find(method, beanClass).stream()).toList());
    }

    /** Throws if the declaration has a mistake. */
    Invoker prepare(Declaration declaration) {
        LimitedMethod method =
                new LimitedMethod(declaration, new Expressions(declaration, beans, environment), keyCheck);
        quotas.addAll(method.quotas());
        return ReturnTypes.invokerOf(method, guard);
    }

    /** Those of the methods that have been prepared. */
    Set<String> quotas() {
        return Set.copyOf(quotas);
    }

    private Object invoke(MethodInvocation invocation) throws Throwable {
        Class<?> beanClass = invocation.getThis().getClass();
        MethodClassKey key = new MethodClassKey(invocation.getMethod(), beanClass);
        Invoker invoker = invokers.get(key);
        if (invoker == null) {
            invoker = prepare(
                    Declaration.find(invocation.getMethod(), ClassUtils.getUserClass(beanClass)).orElseThrow());
            invokers.put(key, invoker);
        }
        return invoker.invoke((ProxyMethodInvocation) invocation);
    }
}
