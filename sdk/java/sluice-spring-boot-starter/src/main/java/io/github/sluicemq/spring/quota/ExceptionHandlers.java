package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.RefusedException;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.springframework.context.ApplicationContext;
import org.springframework.http.MediaType;
import org.springframework.util.function.SingletonSupplier;
import org.springframework.web.method.ControllerAdviceBean;
import org.springframework.web.method.HandlerMethod;
import org.springframework.web.method.annotation.ExceptionHandlerMappingInfo;
import org.springframework.web.method.annotation.ExceptionHandlerMethodResolver;

/**
 * The service's {@code @ExceptionHandler}s, in the order in which Spring asks them. A catch-all is one for Exception,
 * RuntimeException or Throwable, which was not written with refusals in mind. The handler of a request may be null.
 */
final class ExceptionHandlers {
    private final Supplier<List<ControllerAdviceBean>> advice;
    private final Map<Class<?>, ExceptionHandlerMethodResolver> resolvers = new ConcurrentHashMap<>();

    /** An exception handler that takes a failure. */
    record Match(Supplier<Object> bean, Method method, boolean isCatchAll) {
    }

    private record Owner(Class<?> type, Supplier<Object> bean) {
        boolean isOurs() {
            return type == RefusalAdvice.class;
        }
    }

    ExceptionHandlers(ApplicationContext context) {
        advice = SingletonSupplier.of(() -> ControllerAdviceBean.findAnnotatedBeans(context));
    }

    /** The one that Spring would call. */
    Optional<Match> first(Throwable failure, HandlerMethod handler) {
        return matches(failure, handler).findFirst();
    }

    boolean catchAllTakes(Throwable failure, HandlerMethod handler) {
        return first(failure, handler).filter(Match::isCatchAll).isPresent();
    }

    /** The first that names refusals, also where a catch-all comes before it. */
    Optional<Match> naming(RefusedException refusal, HandlerMethod handler) {
        return matches(refusal, handler).filter(match -> !match.isCatchAll).findFirst();
    }

    /** Whether a catch-all comes before the starter's own advice, as one in the controller does. */
    boolean hasEarlyCatchAll(HandlerMethod handler) {
        return ownersFor(handler).takeWhile(owner -> !owner.isOurs())
                .anyMatch(owner -> resolverOf(owner).resolveMethodByExceptionType(RuntimeException.class) != null);
    }

    private Stream<Match> matches(Throwable failure, HandlerMethod handler) {
        return ownersFor(handler).filter(owner -> !owner.isOurs())
                .flatMap(owner -> Stream.ofNullable(resolverOf(owner).resolveExceptionMapping(failure, MediaType.ALL))
                        .map(mapping -> new Match(owner.bean, mapping.getHandlerMethod(),
                                isCatchAll(mapping, failure))));
    }

    private Stream<Owner> ownersFor(HandlerMethod handler) {
        Class<?> controller = handler == null ? null : handler.getBeanType();
        return Stream.concat(Stream.ofNullable(handler).map(own -> new Owner(controller, own::getBean)),
                advice.get().stream().filter(bean -> bean.isApplicableToBeanType(controller))
                        .map(bean -> new Owner(bean.getBeanType(), bean::resolveBean)));
    }

    private ExceptionHandlerMethodResolver resolverOf(Owner owner) {
        return resolvers.computeIfAbsent(owner.type, ExceptionHandlerMethodResolver::new);
    }

    private static boolean isCatchAll(ExceptionHandlerMappingInfo mapping, Throwable failure) {
        return mapping.getExceptionTypes().stream().filter(type -> !type.isAssignableFrom(RuntimeException.class))
                .noneMatch(type -> FailureRules.causesOf(failure).anyMatch(type::isInstance));
    }
}
