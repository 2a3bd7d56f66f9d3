package io.github.sluicemq.spring.quota;

import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.settings.QuotaSettings;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.aop.config.AopConfigUtils;
import org.springframework.aop.framework.ProxyConfig;
import org.springframework.aop.support.AopUtils;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.beans.factory.config.BeanPostProcessor;
import org.springframework.beans.factory.config.ConfigurableListableBeanFactory;
import org.springframework.core.env.Environment;
import org.springframework.util.ClassUtils;

/** Fails the start for an annotation that has a mistake, or that no proxy would ever see. */
final class StartupCheck implements BeanPostProcessor, SmartInitializingSingleton {
    private static final Logger LOG = LoggerFactory.getLogger(RateLimited.class);

    private final ConfigurableListableBeanFactory beans;
    private final RateLimitedAdvisor advisor;
    private final Set<Class<?>> checked = ConcurrentHashMap.newKeySet();

    StartupCheck(ConfigurableListableBeanFactory beans, RateLimitedAdvisor advisor) {
        this.beans = beans;
        this.advisor = advisor;
    }

    /** This comes before the proxy, whose own failure would name no annotation. */
    @Override
    public Object postProcessBeforeInitialization(Object bean, String name) {
        check(bean.getClass());
        return bean;
    }

    /** Having no order, this sees the bean in its proxy. It is the only sight of what a factory bean makes. */
    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        Class<?> type = AopUtils.getTargetClass(bean);
        if (!Modifier.isAbstract(type.getModifiers())) {
            check(type);
            if (AopUtils.isJdkDynamicProxy(bean)) {
                advisor.declarationsOf(type).forEach(declaration -> checkExposed(declaration, bean));
            }
        }
        return bean;
    }

    /** Beans that are lazy, or have another scope, are known by their declared types. */
    @Override
    public void afterSingletonsInstantiated() {
        for (String name : beans.getBeanNamesForType(Object.class, true, false)) {
            Class<?> type = beans.getType(name, false);
            if (type != null && !Modifier.isAbstract(type.getModifiers()) && !Proxy.isProxyClass(type)
                    && isLoadable(type)) {
                check(type);
                warnIfNotProxied(name, type);
            }
        }
        new QuotaSettings(beans.getBean(Environment.class)).warnOfOthersThan(advisor.quotas());
    }

    /** A bean that is never made may have methods that name the classes of an absent library. */
    private boolean isLoadable(Class<?> type) {
        try {
            advisor.declarationsOf(type);
            return true;
        } catch (IllegalStateException e) {
            LOG.debug("Cannot look for annotations in {}", type, e);
            return false;
        }
    }

    private void check(Class<?> type) {
        if (!checked.contains(type)) {
            for (Declaration declaration : advisor.declarationsOf(type)) {
                checkVisible(declaration);
                advisor.prepare(declaration);
            }
            checked.add(type);
        }
    }

    private void checkVisible(Declaration declaration) {
        Method method = declaration.method();
        Class<?> type = declaration.beanClass();
        if (Modifier.isPrivate(method.getModifiers()) || Modifier.isStatic(method.getModifiers())) {
            throw declaration.mistake("no proxy sees a private or static method; make it a public method of the bean");
        }
        List<Class<?>> interfaces = List.copyOf(ClassUtils.getAllInterfacesForClassAsSet(type));
        boolean declared = interfaces.stream().anyMatch(candidate -> Declaration.declares(candidate, method));
        if (Proxy.isProxyClass(type) || ClassUtils.isLambdaClass(type) || declared && !proxiesClasses()) {
            return;
        }
        if (Modifier.isFinal(type.getModifiers())) {
            throw declaration.mistake("no proxy can extend a final class or a record; make it a class, not final");
        }
        if (Modifier.isFinal(method.getModifiers())) {
            throw declaration.mistake("no proxy can override a final method; remove final");
        }
    }

    private static void checkExposed(Declaration declaration, Object proxy) {
        if (declaration.source() instanceof Method && Stream.of(proxy.getClass().getInterfaces())
                .noneMatch(candidate -> Declaration.declares(candidate, declaration.method()))) {
            throw declaration.mistake("the bean's proxy has only the methods of its interfaces; declare it in one,"
                    + " or set spring.aop.proxy-target-class=true");
        }
    }

    /** Only a warning, since a test's mock is such a bean too. */
    private void warnIfNotProxied(String name, Class<?> type) {
        List<Declaration> found = advisor.declarationsOf(type);
        Object bean = found.isEmpty() ? null : beans.getSingleton(name);
        if (type.isInstance(bean) && !AopUtils.isAopProxy(bean)) {
            LOG.warn("{} has no effect, as bean \"{}\" was registered by hand or made for a post-processor;"
                    + " define it as a bean, and have post-processors take it by an ObjectProvider",
                    found.get(0), name);
        }
    }

    private boolean proxiesClasses() {
        return beans.getBean(AopConfigUtils.AUTO_PROXY_CREATOR_BEAN_NAME, ProxyConfig.class).isProxyTargetClass();
    }
}
