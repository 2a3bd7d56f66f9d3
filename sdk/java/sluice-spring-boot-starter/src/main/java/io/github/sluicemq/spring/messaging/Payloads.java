package io.github.sluicemq.spring.messaging;

import static java.util.Objects.requireNonNull;

import io.github.sluicemq.Message;
import java.nio.charset.StandardCharsets;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.springframework.beans.BeanUtils;
import org.springframework.context.ApplicationContext;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.converter.AbstractMessageConverter;
import org.springframework.messaging.converter.MessageConversionException;
import org.springframework.messaging.converter.MessageConverter;
import org.springframework.messaging.converter.StringMessageConverter;
import org.springframework.util.ClassUtils;

/** Turns payloads into bodies and back. Bytes and text are sent as they are, and any other type is converted. */
final class Payloads {
    /** The name of the bean that takes the place of JSON. */
    private static final String CONVERTER_BEAN = "sluiceMessageConverter";
    private static final String CONTENT_TYPE = "content-type";
    /** These go by name, as no one release of Spring has both converters for the compiler to see. */
    private static final List<Jackson> JACKSONS = List.of(
            new Jackson("tools.jackson.databind.json.JsonMapper", "JacksonJsonMessageConverter"),
            new Jackson("com.fasterxml.jackson.databind.ObjectMapper", "MappingJackson2MessageConverter"));

    private final MessageConverter text = byTypeAlone(new StringMessageConverter(StandardCharsets.UTF_8));
    private final Optional<MessageConverter> objects;

    Payloads(ApplicationContext context) {
        objects = context.containsBean(CONVERTER_BEAN)
                ? Optional.of(context.getBean(CONVERTER_BEAN, MessageConverter.class))
                : JACKSONS.stream().flatMap(jackson -> jackson.converterIn(context).stream()).findFirst();
    }

    static boolean isRaw(Class<?> type) {
        return type == byte[].class || type == String.class;
    }

    MessageConverter converterFor(Class<?> type) {
        return isRaw(type) ? text : objects.orElseThrow(() -> new IllegalArgumentException("nothing can convert "
                + type.getName() + "; add spring-boot-starter-json, or a MessageConverter named " + CONVERTER_BEAN));
    }

    /** Leaves the builder as it is, so that threads may share one. */
    Message toMessage(Message.Builder template, Object payload) {
        requireNonNull(payload, "payload");
        Message empty = template.build();
        if (payload instanceof byte[] bytes) {
            return empty.toBuilder().body(bytes).build();
        }
        if (payload instanceof String string) {
            return empty.toBuilder().body(string).build();
        }
        if (payload instanceof Message || payload instanceof Message.Builder
                || payload instanceof org.springframework.messaging.Message) {
            throw new IllegalArgumentException("the payload is itself a message; give the message's body");
        }
        var converted = converterFor(payload.getClass()).toMessage(payload, null);
        if (converted == null || !isRaw(converted.getPayload().getClass())) {
            throw new MessageConversionException(
                    "the converter makes no bytes or text of " + payload.getClass().getName());
        }
        return toMessage(empty.toBuilder().headers(headersOf(converted.getHeaders())).headers(empty.headers()),
                converted.getPayload());
    }

    private static Map<String, String> headersOf(MessageHeaders converted) {
        Map<String, String> headers = new HashMap<>();
        converted.forEach((name, value) -> {
            if (!name.equals(MessageHeaders.ID) && !name.equals(MessageHeaders.TIMESTAMP)) {
                headers.put(name.equals(MessageHeaders.CONTENT_TYPE) ? CONTENT_TYPE : name, value.toString());
            }
        });
        return headers;
    }

    /** Publishers in other languages often give no content type, or a careless one, so the parameter decides. */
    private static MessageConverter byTypeAlone(AbstractMessageConverter converter) {
        converter.setContentTypeResolver(null);
        return converter;
    }

    private record Jackson(String mapperClass, String converterName) {
        Optional<MessageConverter> converterIn(ApplicationContext context) {
            ClassLoader loader = context.getClassLoader();
            String converterClass = MessageConverter.class.getPackageName() + "." + converterName;
            if (!ClassUtils.isPresent(mapperClass, loader) || !ClassUtils.isPresent(converterClass, loader)) {
                return Optional.empty();
            }
            Class<?> mapperType = ClassUtils.resolveClassName(mapperClass, loader);
            var constructor = ClassUtils.getConstructorIfAvailable(
                    ClassUtils.resolveClassName(converterClass, loader).asSubclass(AbstractMessageConverter.class),
                    mapperType);
            return Optional.ofNullable(context.getBeanProvider(mapperType).getIfUnique())
                    .map(mapper -> byTypeAlone(BeanUtils.instantiateClass(constructor, mapper)));
        }
    }
}
