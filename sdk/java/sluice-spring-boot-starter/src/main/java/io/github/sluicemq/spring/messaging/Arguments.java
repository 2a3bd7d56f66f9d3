package io.github.sluicemq.spring.messaging;

import static java.util.Objects.requireNonNullElseGet;

import io.github.sluicemq.Delivery;
import io.github.sluicemq.HopelessException;
import java.lang.annotation.Annotation;
import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.springframework.beans.factory.config.ConfigurableBeanFactory;
import org.springframework.boot.convert.ApplicationConversionService;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.MethodParameter;
import org.springframework.core.ResolvableType;
import org.springframework.core.convert.ConversionException;
import org.springframework.core.convert.ConversionService;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHandlingException;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.converter.MessageConversionException;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Headers;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.messaging.handler.annotation.ValueConstants;
import org.springframework.messaging.handler.annotation.support.HeaderMethodArgumentResolver;
import org.springframework.messaging.handler.annotation.support.MessageMethodArgumentResolver;
import org.springframework.messaging.handler.annotation.support.PayloadMethodArgumentResolver;
import org.springframework.messaging.handler.invocation.HandlerMethodArgumentResolver;
import org.springframework.messaging.handler.invocation.MethodArgumentResolutionException;
import org.springframework.messaging.support.GenericMessage;
import org.springframework.validation.Validator;

/**
 * Makes a listener's arguments from a delivery. Spring's resolvers would find a wrong parameter only when a message
 * comes, and every message would be dead-lettered, so each is checked and given its resolver beforehand.
 */
final class Arguments {
    private final ConfigurableBeanFactory beans;
    private final Payloads payloads;
    private final List<Argument> arguments;
    private MethodParameter payloadParameter;

    @FunctionalInterface
    private interface Argument {
        Object from(DeliveryMessage message) throws Exception;
    }

    Arguments(MethodParameter[] parameters, ConfigurableBeanFactory beans, Payloads payloads) {
        this.beans = beans;
        this.payloads = payloads;
        arguments = Arrays.stream(parameters).map(this::argumentFor).toList();
    }

    /** What no retry could mend is hopeless. Any other failure, as of a converter's schema registry, is not. */
    Object[] from(Delivery delivery) throws Exception {
        DeliveryMessage message = new DeliveryMessage(delivery);
        Object[] values = new Object[arguments.size()];
        try {
            for (int i = 0; i < values.length; i++) {
                values[i] = arguments.get(i).from(message);
            }
        } catch (MessageConversionException | MethodArgumentResolutionException | MessageHandlingException
                | ConversionException e) {
            throw new HopelessException("the message does not fit its listener: " + e.getMessage(), e);
        }
        return values;
    }

    private Argument argumentFor(MethodParameter parameter) {
        parameter.initParameterNameDiscovery(new DefaultParameterNameDiscoverer());
        Class<?> type = parameter.getParameterType();
        Header header = parameter.getParameterAnnotation(Header.class);
        if (header != null) {
            return by(headerResolver(parameter, header), parameter);
        }
        if (parameter.hasParameterAnnotation(Headers.class) || type == MessageHeaders.class) {
            require(type == Map.class || type == MessageHeaders.class, parameter, "has @Headers; make it a Map");
            return DeliveryMessage::headers;
        }
        if (type == Delivery.class) {
            return DeliveryMessage::delivery;
        }
        require(payloadParameter == null, parameter,
                "is a second payload; give it @Header, such as @Header(SluiceHeaders.KEY) for the key");
        payloadParameter = parameter;
        if (type == Message.class) {
            return wholeMessage(parameter);
        }
        Argument payload = by(payloadResolver(parameter), parameter);
        return type == String.class ? onlyText(payload) : payload;
    }

    /** Decoding would put U+FFFD for other bytes, and the listener would ack what it has never seen. */
    private static Argument onlyText(Argument argument) {
        return message -> {
            try {
                StandardCharsets.UTF_8.newDecoder().decode(ByteBuffer.wrap(message.delivery().body()));
            } catch (CharacterCodingException e) {
                throw new MessageConversionException("its body is not UTF-8; take a byte[] to read such bodies");
            }
            return argument.from(message);
        };
    }

    private HandlerMethodArgumentResolver headerResolver(MethodParameter parameter, Header header) {
        ConversionService conversions =
                requireNonNullElseGet(beans.getConversionService(), ApplicationConversionService::getSharedInstance);
        Class<?> type = parameter.nestedIfOptional().getNestedParameterType();
        require(!header.name().isEmpty() || parameter.getParameterName() != null, parameter,
                "names no header; name it in @Header, or compile with -parameters");
        require(conversions.canConvert(String.class, type), parameter,
                "cannot be made from a header's text; make it a String");
        boolean mayBeNull = !header.required() && header.defaultValue().equals(ValueConstants.DEFAULT_NONE);
        require(!mayBeNull || !type.isPrimitive() || type == boolean.class, parameter,
                "is primitive and its header is optional; give a defaultValue, or use the wrapper type");
        return new HeaderMethodArgumentResolver(conversions, beans);
    }

    private Argument wholeMessage(MethodParameter parameter) {
        Class<?> type = ResolvableType.forMethodParameter(parameter).getGeneric().toClass();
        require(type != Object.class, parameter, "names no type of payload; name one, as in Message<byte[]>");
        require(!isValidated(parameter), parameter, "cannot be validated; take the payload without its Message");
        if (type == String.class) { // Spring's resolver would refuse an empty body
            return onlyText(message -> new GenericMessage<>(message.delivery().text(), message.headers()));
        }
        return by(new MessageMethodArgumentResolver(payloads.converterFor(type)), parameter);
    }

    private HandlerMethodArgumentResolver payloadResolver(MethodParameter parameter) {
        Class<?> type = parameter.getParameterType();
        Payload payload = parameter.getParameterAnnotation(Payload.class);
        require(payload == null || payload.expression().isEmpty(), parameter,
                "has an expression in @Payload, which is not supported; take the whole payload");
        require(type != io.github.sluicemq.Message.class, parameter, "is a message to publish; take a Delivery");
        require(type == byte[].class || !type.isAssignableFrom(byte[].class), parameter,
                "names no type of payload; make it a byte[], a String or a JSON type");
        require(type != Optional.class, parameter, "is Optional; use @Payload(required = false)");
        Validator validator = isValidated(parameter) ? beans.getBeanProvider(Validator.class).getIfUnique() : null;
        require(!isValidated(parameter) || validator != null && validator.supports(type), parameter,
                "is to be validated, and there is no validator; add spring-boot-starter-validation");
        return new PayloadMethodArgumentResolver(payloads.converterFor(type), validator) {
            /** An empty body is as good as any other bytes or text. */
            @Override
            protected boolean isEmptyPayload(Object body) {
                return !Payloads.isRaw(type) && super.isEmptyPayload(body);
            }
        };
    }

    /** Spring takes any annotation that is named like {@code Valid} or {@code Validated} as the request. */
    private static boolean isValidated(MethodParameter parameter) {
        return Stream.of(parameter.getParameterAnnotations()).map(Annotation::annotationType)
                .anyMatch(type -> type.getSimpleName().startsWith("Valid"));
    }

    private static Argument by(HandlerMethodArgumentResolver resolver, MethodParameter parameter) {
        return message -> resolver.resolveArgument(parameter, message);
    }

    private static void require(boolean condition, MethodParameter parameter, String otherwise) {
        if (!condition) {
            throw new IllegalArgumentException("parameter " + (parameter.getParameterIndex() + 1) + " ("
                    + parameter.getParameterType().getSimpleName() + ") " + otherwise);
        }
    }
}
