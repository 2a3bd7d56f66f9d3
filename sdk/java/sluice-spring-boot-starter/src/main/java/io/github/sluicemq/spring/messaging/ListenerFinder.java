package io.github.sluicemq.spring.messaging;

import static java.util.Objects.requireNonNullElse;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceConsumer;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.framework.autoproxy.AutoProxyUtils;
import org.springframework.aop.scope.ScopedProxyUtils;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.beans.factory.config.EmbeddedValueResolver;
import org.springframework.beans.factory.support.RootBeanDefinition;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.core.MethodIntrospector;
import org.springframework.core.annotation.AnnotatedElementUtils;
import org.springframework.util.ClassUtils;

/**
 * Makes a listener for each {@link SluiceListener} among the beans. It looks once they all exist, and not as each is
 * made, so that it gets their outermost proxies and finds lazy ones too.
 */
final class ListenerFinder {
    private static final Logger LOG = LoggerFactory.getLogger(ListenerFinder.class);
    private static final Pattern CONCURRENCY = Pattern.compile("(\\d{1,9})(?: *- *(\\d{1,9}))?");
    private static final Pattern PREFETCH = Pattern.compile("\\d{1,9}");

    private final ConfigurableListableBeanFactory beans;
    private final SluiceClient client;
    private final Payloads payloads;
    private final ListenerProperties properties;
    private final Map<Class<?>, Map<Method, Set<SluiceListener>>> annotated = new ConcurrentHashMap<>();
    /** The beans whose listeners have been made. */
    private final Set<String> found = ConcurrentHashMap.newKeySet();

    ListenerFinder(ConfigurableListableBeanFactory beans, SluiceClient client, Payloads payloads,
            ListenerProperties properties) {
        this.beans = beans;
        this.client = client;
        this.payloads = payloads;
        this.properties = properties;
    }

    /** Makes each lazy bean that is seen to have listeners. */
    List<Listener> findAll() {
        List<Listener> listeners = new ArrayList<>();
        List<String> opaque = new ArrayList<>();
        for (String bean : beans.getBeanNamesForType(Object.class)) {
            if (ScopedProxyUtils.isScopedTarget(bean)) {
                continue;
            }
            Optional<Method> factory = pendingFactoryOf(bean);
            List<Class<?>> products = factory.map(FactoryMethods::productsOf).orElse(List.of());
            if (products.stream().anyMatch(type -> !annotatedMethodsOf(type).isEmpty())) {
                beans.getBean(bean);
            } else if (factory.filter(ListenerFinder::hidesItsClass).isPresent()
                    && products.stream().allMatch(ListenerFinder::isAbstract)) {
                opaque.add(bean);
            }
            Class<?> type = AutoProxyUtils.determineTargetClass(beans, bean);
            if (type != null && Proxy.isProxyClass(type)) {
                type = AopProxyUtils.ultimateTargetClass(beans.getBean(bean));
            }
            listeners.addAll(listenersOf(bean, type, () -> beans.getBean(bean)));
        }
        opaque.removeIf(beans::containsSingleton);
        if (!opaque.isEmpty()) {
            LOG.warn("The lazy beans {} do not show their classes, so a @SluiceListener in one starts only when the "
                    + "bean is first used; if one has a listener, declare its class or give it @Lazy(false)", opaque);
        }
        return listeners;
    }

    /** The listeners of a bean that has just been made, unless they have been found before. */
    List<Listener> findIn(String bean, Object instance) {
        return beans.containsBeanDefinition(bean) && !ScopedProxyUtils.isScopedTarget(bean)
                ? listenersOf(bean, AopProxyUtils.ultimateTargetClass(instance), () -> instance) : List.of();
    }

    private List<Listener> listenersOf(String bean, Class<?> type, Supplier<Object> instance) {
        Map<Method, Set<SluiceListener>> methods = type == null ? Map.of() : annotatedMethodsOf(type);
        List<Listener> listeners = new ArrayList<>();
        if (!methods.isEmpty() && (!beans.isSingleton(bean) || found.add(bean))) {
            methods.forEach((method, annotations) ->
                    annotations.forEach(annotation -> listeners.add(create(bean, instance, method, annotation))));
        }
        return listeners;
    }

    /** The {@code @Bean} method of a singleton that is not made yet, unless it is a library's. */
    private Optional<Method> pendingFactoryOf(String bean) {
        if (beans.containsSingleton(bean) || !beans.containsBeanDefinition(bean)
                || !(beans.getMergedBeanDefinition(bean) instanceof RootBeanDefinition definition)
                || !definition.isSingleton()) {
            return Optional.empty();
        }
        return Optional.ofNullable(definition.getResolvedFactoryMethod())
                .filter(factory -> !factory.getDeclaringClass().getName().startsWith("org.springframework."));
    }

    /** Those of auto-configurations are not the user's to mend. */
    private static boolean hidesItsClass(Method factory) {
        return isAbstract(factory.getReturnType())
                && !factory.getDeclaringClass().getNestHost().isAnnotationPresent(AutoConfiguration.class);
    }

    private static boolean isAbstract(Class<?> type) {
        return type == Object.class || Modifier.isAbstract(type.getModifiers());
    }

    private Map<Method, Set<SluiceListener>> annotatedMethodsOf(Class<?> beanClass) {
        return annotated.computeIfAbsent(ClassUtils.getUserClass(beanClass), type -> {
            try {
                return MethodIntrospector.selectMethods(type, ListenerFinder::annotationsOn);
            } catch (IllegalStateException e) {
                LOG.debug("{} has no listeners, as its methods name classes that are missing", type, e);
                return Map.of();
            }
        });
    }

    /** Null, for the introspector, if there is none. */
    private static Set<SluiceListener> annotationsOn(Method method) {
        Set<SluiceListener> found = AnnotatedElementUtils.findMergedRepeatableAnnotations(method, SluiceListener.class);
        return found.isEmpty() ? null : found;
    }

    private Listener create(String bean, Supplier<Object> made, Method method, SluiceListener annotation) {
        String name = bean + "." + method.getName();
        Object instance = beans.isSingleton(bean) ? made.get() : null;
        try {
            if (instance == null) {
                throw new IllegalArgumentException("its bean is not a singleton; make it one");
            }
            String queue = resolve(annotation.value());
            String topic = resolve(annotation.topic());
            if (queue.isEmpty() == topic.isEmpty()) {
                throw new IllegalArgumentException("name either a queue or a topic");
            }
            SluiceConsumer.Builder builder = topic.isEmpty() ? client.consumer(queue) : client.consumer(topic).topic();
            if (!annotation.durable().isEmpty()) {
                if (topic.isEmpty()) {
                    throw new IllegalArgumentException("only a topic has durable subscriptions; name it in topic");
                }
                builder.durable(resolve(annotation.durable()));
            }
            setConcurrency(builder, resolve(annotation.concurrency()));
            setPrefetch(builder, resolve(annotation.prefetch()));
            return new Listener(name + "(" + queue + topic + ")", builder.shutdownGrace(properties.shutdownGrace()),
                    new ListenerMethod(instance, method, beans, payloads), properties.retryInterval());
        } catch (RuntimeException e) {
            throw new IllegalStateException("@SluiceListener on " + name + " cannot work: " + e.getMessage(), e);
        }
    }

    private static void setConcurrency(SluiceConsumer.Builder builder, String text) {
        Matcher range = CONCURRENCY.matcher(text);
        if (!range.matches()) {
            throw new IllegalArgumentException("\"" + text + "\" is no concurrency; write \"8\" or \"5-100\"");
        }
        builder.concurrency(Integer.parseInt(range.group(1)),
                Integer.parseInt(requireNonNullElse(range.group(2), range.group(1))));
    }

    private static void setPrefetch(SluiceConsumer.Builder builder, String text) {
        if (PREFETCH.matcher(text).matches()) {
            builder.prefetch(Integer.parseInt(text));
        } else if (!text.isEmpty()) {
            throw new IllegalArgumentException("\"" + text + "\" is no prefetch; write 0 or more");
        }
    }

    private String resolve(String attribute) {
        return requireNonNullElse(new EmbeddedValueResolver(beans).resolveStringValue(attribute), "").strip();
    }
}
