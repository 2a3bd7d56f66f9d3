package io.github.sluicemq.spring.quota;

import io.github.sluicemq.spring.RateLimited;
import java.lang.reflect.AnnotatedElement;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.context.Lifecycle;
import org.springframework.context.SmartLifecycle;
import org.springframework.core.DecoratingProxy;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.MergedAnnotation;
import org.springframework.core.annotation.MergedAnnotations;
import org.springframework.core.annotation.MergedAnnotations.SearchStrategy;
import org.springframework.util.ClassUtils;

/**
 * The annotations that govern a method. The nearest hide the others: the method's own, then those of a method that it
 * overrides, then those of its class or interface.
 *
 * @param method the method as the bean implements it
 * @param source the method or the type that they are written on
 */
record Declaration(Class<?> beanClass, Method method, AnnotatedElement source, List<RateLimited> annotations) {
    /** The container calls these, and a type's quota is for its callers. */
    private static final List<Class<?>> CALLBACKS = List.of(Object.class, AutoCloseable.class, InitializingBean.class,
            DisposableBean.class, SmartInitializingSingleton.class, Lifecycle.class, SmartLifecycle.class,
            Ordered.class, Advised.class, DecoratingProxy.class);
    private static final String WEB = "org.springframework.web.bind.annotation.";
    private static final Set<String> WEB_CALLBACKS =
            Set.of(WEB + "ExceptionHandler", WEB + "InitBinder", WEB + "ModelAttribute");

    static Optional<Declaration> find(Method called, Class<?> beanClass) {
        Method method = AopUtils.getMostSpecificMethod(called, beanClass);
        return nearest(beanClass, method, method, source -> true)
                .or(() -> nearest(beanClass, method, beanClass, type -> covers((Class<?>) type, method))
                        .filter(found -> !found.isFallback() && !isCallback(method, beanClass)));
    }

    /** The method whose parameters the expressions name. An implementation may call them otherwise. */
    Method annotatedMethod() {
        return source instanceof Class<?> type ? declaredIn(type, method).orElse(method) : (Method) source;
    }

    /** A failure at start-up. The explanation goes on to the remedy. */
    IllegalStateException mistake(String explanation) {
        return new IllegalStateException(this + ": " + explanation);
    }

    @Override
    public String toString() {
        return "@RateLimited on " + ClassUtils.getQualifiedMethodName(annotatedMethod());
    }

    private static Optional<Declaration> nearest(Class<?> beanClass, Method method, AnnotatedElement start,
            Predicate<Object> applies) {
        List<MergedAnnotation<RateLimited>> found = MergedAnnotations.from(start, SearchStrategy.TYPE_HIERARCHY)
                .stream(RateLimited.class).filter(annotation -> applies.test(annotation.getSource())).toList();
        return found.stream().findFirst().map(first -> new Declaration(beanClass, method,
                (AnnotatedElement) first.getSource(),
                found.stream().filter(annotation -> annotation.getAggregateIndex() == first.getAggregateIndex())
                        .map(MergedAnnotation::synthesize).toList()));
    }

    private static boolean covers(Class<?> type, Method method) {
        int modifiers = method.getModifiers();
        if (Modifier.isPrivate(modifiers) || Modifier.isStatic(modifiers)) {
            return false;
        }
        if (type.isInterface()) {
            return declares(type, method);
        }
        // A base class's final methods are not the annotated class's to mend.
        return type.isAssignableFrom(method.getDeclaringClass()) || !Modifier.isFinal(modifiers);
    }

    /** Whether the bean's method is one of the interface, also where that is generic. */
    static boolean declares(Class<?> anInterface, Method method) {
        return declaredIn(anInterface, method).isPresent();
    }

    private static Optional<Method> declaredIn(Class<?> type, Method method) {
        return Stream.of(type.getMethods())
                .filter(declared -> declared.getName().equals(method.getName()) && !declared.isBridge())
                .filter(declared -> Arrays.equals(declared.getParameterTypes(), method.getParameterTypes())
                        || AopUtils.getMostSpecificMethod(declared, method.getDeclaringClass()).equals(method))
                .findFirst();
    }

    private boolean isFallback() {
        return annotations.stream().anyMatch(annotation -> annotation.fallback().equals(method.getName()));
    }

    private static boolean isCallback(Method method, Class<?> beanClass) {
        MergedAnnotations annotations = MergedAnnotations.from(method, SearchStrategy.TYPE_HIERARCHY);
        return method.getDeclaringClass() == Object.class
                || CALLBACKS.stream().anyMatch(type -> type.isAssignableFrom(beanClass) && declares(type, method))
                || WEB_CALLBACKS.stream().anyMatch(annotations::isPresent)
                        && !annotations.isPresent(WEB + "RequestMapping");
    }
}
