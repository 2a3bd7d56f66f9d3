package io.github.sluicemq.spring.messaging;

import java.util.function.BiConsumer;
import org.springframework.beans.factory.config.BeanPostProcessor;

/** Tells of the beans that are made after start-up. Having no order, it sees each in its proxy. */
final class LateBeans implements BeanPostProcessor {
    private volatile BiConsumer<String, Object> observer = (name, bean) -> { };

    void observe(BiConsumer<String, Object> newObserver) {
        observer = newObserver;
    }

    @Override
    public Object postProcessAfterInitialization(Object bean, String name) {
        observer.accept(name, bean);
        return bean;
    }
}
