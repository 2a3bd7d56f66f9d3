package io.github.sluicemq.spring.quota;

import java.util.function.Supplier;
import org.springframework.util.ClassUtils;
import org.springframework.web.method.HandlerMethod;

/**
 * A handler whose exception handlers are those of another bean. WebFlux has no hook before it picks one, but it looks
 * first in {@link #getBean()}, while it calls the method on the bean that the handler was made with.
 */
final class DivertedHandler extends HandlerMethod {
    private final Supplier<Object> owner;

    DivertedHandler(HandlerMethod called, Supplier<Object> owner) {
        super(called);
        this.owner = owner;
    }

    @Override
    public Object getBean() {
        return owner.get();
    }

    @Override
    public Class<?> getBeanType() {
        return ClassUtils.getUserClass(getBean());
    }
}
