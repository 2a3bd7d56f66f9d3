package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.RefusedException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.aopalliance.intercept.MethodInvocation;
import org.springframework.aop.support.AopUtils;
import org.springframework.core.ResolvableType;
import org.springframework.util.ClassUtils;
import org.springframework.util.ReflectionUtils;

/** The method that answers a refused call. It is called on the bean itself, so it may be private. */
record Fallback(Method method, int arguments) {
    /** Of several with the name, the one that takes the most is chosen, and then the one that takes the very types. */
    static Fallback find(String name, Declaration declaration) {
        Method limited = declaration.method();
        List<Method> named = Stream.of(ReflectionUtils.getUniqueDeclaredMethods(declaration.beanClass(),
                method -> method.getName().equals(name) && !method.isBridge() && !method.equals(limited))).toList();
        return named.stream()
                .flatMap(method -> Stream.of(new Fallback(method, limited.getParameterCount()),
                        new Fallback(method, 0)))
                .filter(fallback -> fallback.fits(declaration))
                .max(Comparator.comparingInt(Fallback::arguments)
                        .thenComparing(fallback -> Arrays.equals(fallback.method.getParameterTypes(), 0,
                                fallback.arguments, limited.getParameterTypes(), 0, fallback.arguments))
                        .thenComparing(Fallback::takesRefusal))
                .orElseThrow(() -> declaration.mistake("the fallback \"" + name + "\" "
                        + (named.isEmpty() ? "does not exist" : "has the wrong signature") + "; declare "
                        + signature(name, limited) + ", with or without a RefusedException as its last parameter"));
    }

    Object answer(MethodInvocation call, RefusedException refusal) throws Throwable {
        Object[] given = Arrays.copyOf(call.getArguments(), method.getParameterCount());
        if (takesRefusal()) {
            given[arguments] = refusal;
        }
        return AopUtils.invokeJoinpointUsingReflection(call.getThis(), method, given);
    }

    private boolean takesRefusal() {
        return method.getParameterCount() == arguments + 1
                && Throwable.class.isAssignableFrom(method.getParameterTypes()[arguments])
                && method.getParameterTypes()[arguments].isAssignableFrom(RefusedException.class);
    }

    private boolean fits(Declaration declaration) {
        if (method.getParameterCount() != arguments && !takesRefusal()) {
            return false;
        }
        Method limited = declaration.method();
        Class<?> bean = declaration.beanClass();
        for (int i = 0; i < arguments; i++) {
            if (!ClassUtils.isAssignable(method.getParameterTypes()[i],
                    ResolvableType.forMethodParameter(limited, i, bean).toClass())) {
                return false;
            }
        }
        return ResolvableType.forMethodReturnType(limited, bean)
                .isAssignableFromResolvedPart(ResolvableType.forMethodReturnType(method, bean));
    }

    private static String signature(String name, Method limited) {
        return limited.getGenericReturnType().getTypeName() + " " + name + Stream.of(limited.getParameterTypes())
                .map(Class::getSimpleName).collect(Collectors.joining(", ", "(", ")"));
    }
}
