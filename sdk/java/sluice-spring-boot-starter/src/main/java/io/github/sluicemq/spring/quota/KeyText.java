package io.github.sluicemq.spring.quota;

import static java.util.stream.Collectors.joining;

import io.github.sluicemq.guard.Keys;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.Principal;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.concurrent.CompletionStage;
import java.util.concurrent.Future;
import java.util.stream.BaseStream;
import java.util.stream.Stream;
import org.springframework.core.ResolvableType;
import org.springframework.core.convert.TypeDescriptor;
import org.springframework.expression.TypeConverter;
import org.springframework.expression.spel.support.StandardTypeConverter;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/**
 * Turns a value into a key. The text of a Mono would be one key for all callers, and that of an array a new key for
 * each call, so what has no text of its own is refused.
 */
final class KeyText {
    /** Bounds the search of containers, which may hold themselves. */
    private static final int MAX_DEPTH = 8;
    private static final List<Class<?>> DEFERRED =
            List.of(Future.class, CompletionStage.class, BaseStream.class, Iterator.class);
    private static final ClassValue<Optional<String>> FAULT = new ClassValue<>() {
        @Override
        protected Optional<String> computeValue(Class<?> type) {
            if (isDeferred(type)) {
                return Optional.of(type.getSimpleName()
                        + ", whose value is not there yet; take the value itself as a parameter");
            }
            return type.isInterface() || type.isArray()
                    || ClassUtils.getMethod(type, "toString").getDeclaringClass() == Object.class
                    ? Optional.of(type.getTypeName() + ", which has no toString; use its id") : Optional.empty();
        }
    };

    private KeyText() {
    }

    /** Its words follow the expression, and repeat no value. */
    static final class UnfitException extends IllegalArgumentException {
        private static final long serialVersionUID = 1;

        UnfitException(String explanation) {
            super(explanation);
        }
    }

    /** Applies the same rules where SpEL makes text of a value, as in {@code 'user:' + #user}. */
    static final class Converter implements TypeConverter {
        private final TypeConverter standard = new StandardTypeConverter();

        @Override
        public boolean canConvert(TypeDescriptor source, TypeDescriptor target) {
            return target.getType() == String.class || standard.canConvert(source, target);
        }

        @Override
        public Object convertValue(Object value, TypeDescriptor source, TypeDescriptor target) {
            return value != null && target.getType() == String.class ? of(value)
                    : standard.convertValue(value, source, target);
        }
    }

    static String of(Object value) {
        return of(value, 0);
    }

    /** Throws if no value of the declared type could be a key. Where a subtype could, each call is checked. */
    static void check(ResolvableType declared) {
        check(declared, 0);
    }

    private static void check(ResolvableType declared, int depth) {
        Class<?> type = ClassUtils.resolvePrimitiveIfNecessary(declared.toClass());
        if (depth > MAX_DEPTH || Principal.class.isAssignableFrom(type)) {
            return;
        }
        if (type == Optional.class) {
            check(declared.getGeneric(), depth + 1);
        } else if (Collection.class.isAssignableFrom(type)) {
            check(declared.asCollection().getGeneric(), depth + 1);
        } else if (Map.class.isAssignableFrom(type)) {
            Stream.of(declared.asMap().getGenerics()).forEach(part -> check(part, depth + 1));
        } else if (isDeferred(type) || Modifier.isFinal(type.getModifiers())
                || type.getPackageName().startsWith("java.") && type.isAnnotationPresent(FunctionalInterface.class)) {
            requireText(type);
        }
    }

    private static String of(Object value, int depth) {
        if (value == null) {
            throw new UnfitException("is null or empty; give it a default, as in #user ?: 'anonymous'"
                    + " or #user.orElse('anonymous')");
        } else if (depth > MAX_DEPTH) {
            throw new UnfitException("is nested more than " + MAX_DEPTH + " deep; use an id");
        } else if (value instanceof Optional<?> optional) {
            return of(optional.orElse(null), depth + 1);
        } else if (value instanceof OptionalInt optional) {
            return of(optional.isPresent() ? optional.getAsInt() : null, depth);
        } else if (value instanceof OptionalLong optional) {
            return of(optional.isPresent() ? optional.getAsLong() : null, depth);
        } else if (value instanceof Principal principal) {
            return of(principal.getName(), depth);
        } else if (value instanceof InetSocketAddress socket) {
            return socket.isUnresolved() ? Keys.address(socket.getHostString()) : Keys.address(socket.getAddress());
        } else if (value instanceof InetAddress address) {
            return Keys.address(address);
        } else if (value instanceof Collection<?> items) {
            return items.stream().map(item -> of(item, depth + 1)).collect(joining(", ", "[", "]"));
        } else if (value instanceof Map<?, ?> map) {
            return of(map.entrySet(), depth);
        } else if (value instanceof Map.Entry<?, ?> entry) {
            return of(entry.getKey(), depth + 1) + "=" + of(entry.getValue(), depth + 1);
        }
        requireText(value.getClass());
        String text = value.toString();
        if (value instanceof Record) {
            ReflectionUtils.doWithLocalFields(value.getClass(), field -> checkComponent(field, value, text, depth));
        }
        return text;
    }

    /** A record's text is made of its components', unless it has a toString that leaves them out. */
    private static void checkComponent(Field field, Object owner, String text, int depth) {
        if (!Modifier.isStatic(field.getModifiers()) && field.trySetAccessible()) {
            Object component = ReflectionUtils.getField(field, owner);
            if (component != null && !component.equals(Optional.empty()) && text.contains(component.toString())) {
                of(component, depth + 1);
            }
        }
    }

    private static void requireText(Class<?> type) {
        FAULT.get(type).ifPresent(fault -> {
            throw new UnfitException("gives a " + fault);
        });
    }

    private static boolean isDeferred(Class<?> type) {
        return DEFERRED.stream().anyMatch(deferred -> deferred.isAssignableFrom(type)) || ReturnTypes.isReactive(type);
    }
}
