package io.github.sluicemq.spring.quota;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.core.ResolvableType;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.spel.ExpressionState;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.ast.BeanReference;
import org.springframework.expression.spel.ast.CompoundExpression;
import org.springframework.expression.spel.ast.Elvis;
import org.springframework.expression.spel.ast.FunctionReference;
import org.springframework.expression.spel.ast.Indexer;
import org.springframework.expression.spel.ast.InlineList;
import org.springframework.expression.spel.ast.InlineMap;
import org.springframework.expression.spel.ast.MethodReference;
import org.springframework.expression.spel.ast.OpPlus;
import org.springframework.expression.spel.ast.Projection;
import org.springframework.expression.spel.ast.PropertyOrFieldReference;
import org.springframework.expression.spel.ast.Selection;
import org.springframework.expression.spel.ast.Ternary;
import org.springframework.expression.spel.ast.TypeReference;
import org.springframework.expression.spel.ast.VariableReference;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/**
 * Finds the names in an expression that do not exist, by the declared types. SpEL would find them only on the first
 * call, and would take a misspelt variable for null. What is declared as {@code Object} may have any member.
 */
final class ExpressionChecker {
    private static final ResolvableType UNKNOWN = ResolvableType.NONE;
    private static final ResolvableType ROOT = ResolvableType.forClass(Expressions.Root.class);

    private final Map<String, ResolvableType> variables;
    private final BeanFactory beans;
    private final EvaluationContext context;
    private final Class<?> beanClass;

    ExpressionChecker(Map<String, ResolvableType> variables, BeanFactory beans, EvaluationContext context,
            Class<?> beanClass) {
        this.variables = variables;
        this.beans = beans;
        this.context = context;
        this.beanClass = beanClass;
    }

    /** Throws an IllegalArgumentException that names what is missing. */
    void check(SpelNode expression) {
        typeOf(expression, ROOT, ROOT);
    }

    /** Also throws if the declared types show that the value, or a part that goes into its text, can be no key. */
    void checkKey(SpelNode node) {
        KeyText.check(typeOf(node, ROOT, ROOT));
        if (node instanceof OpPlus || node instanceof Elvis || node instanceof Ternary || node instanceof InlineList) {
            for (int i = 0; i < node.getChildCount(); i++) {
                checkKey(node.getChild(i));
            }
        }
    }

    /** The owner is what the node follows after a dot, and the scope is what a bare name within it belongs to. */
    private ResolvableType typeOf(SpelNode node, ResolvableType owner, ResolvableType scope) {
        if (node instanceof CompoundExpression) {
            ResolvableType type = owner;
            for (int i = 0; i < node.getChildCount(); i++) {
                boolean ofClass = i > 0 && node.getChild(i - 1) instanceof TypeReference
                        && isMemberOfClass(node.getChild(i));
                type = typeOf(node.getChild(i), ofClass ? ResolvableType.forClass(Class.class) : type, scope);
            }
            return type;
        }
        checkChildren(node, node instanceof Projection || node instanceof Selection ? UNKNOWN : scope);
        if (node instanceof VariableReference) {
            return variable(node.toStringAST().substring(1), owner);
        } else if (node instanceof BeanReference) {
            return bean(node.toStringAST().replaceAll("^@|'", ""));
        } else if (node instanceof TypeReference) {
            return ResolvableType.forClass((Class<?>) node.getValue(new ExpressionState(context)));
        } else if (node instanceof PropertyOrFieldReference property && isKnown(owner)) {
            return property(owner, property.getName());
        } else if (node instanceof MethodReference method && isKnown(owner)) {
            return method(owner, method.getName(), node.getChildCount());
        } else if (node instanceof FunctionReference) {
            throw new IllegalArgumentException("there are no functions; call a bean's method, as in @tenants.of(#p0)");
        }
        return UNKNOWN;
    }

    private void checkChildren(SpelNode node, ResolvableType scope) {
        for (int i = 0; i < node.getChildCount(); i++) {
            SpelNode child = node.getChild(i);
            boolean isMapKey = node instanceof Indexer || node instanceof InlineMap && i % 2 == 0;
            if (!(isMapKey && child instanceof PropertyOrFieldReference)) { // a bare word there stands for itself
                typeOf(child, scope, scope);
            }
        }
    }

    private ResolvableType variable(String name, ResolvableType active) {
        ResolvableType type = name.equals("this") ? active : name.equals("root") ? ROOT : variables.get(name);
        if (type == null) {
            List<String> named = variables.keySet().stream().filter(known -> !known.matches("[ap]\\d+"))
                    .map(known -> "#" + known).toList();
            throw new IllegalArgumentException("there is no variable #" + name + "; " + (named.isEmpty()
                    ? "name a parameter by its position, as in #p0, or compile with -parameters"
                    : "use one of " + named));
        }
        return type;
    }

    private ResolvableType bean(String name) {
        if (!beans.containsBean(name)) {
            throw new IllegalArgumentException("there is no bean @" + name + "; define it, or mend its name");
        }
        Class<?> type = beans.getType(name, false);
        // Until it is made, a bean is known only by the type that its factory method declares.
        return type == null || type.isInterface() ? UNKNOWN : ResolvableType.forClass(ClassUtils.getUserClass(type));
    }

    private ResolvableType property(ResolvableType owner, String name) {
        if (owner == ROOT && name.equals("target")) {
            return ResolvableType.forClass(beanClass);
        }
        String suffix = StringUtils.capitalize(name);
        List<String> getters = List.of("get" + suffix, "is" + suffix, "get" + name, "is" + name, name);
        for (Method method : methodsOf(owner).toList()) {
            if (method.getParameterCount() == 0 && getters.contains(method.getName())) {
                return returnTypeOf(method, owner);
            }
        }
        for (Field field : owner.toClass().getFields()) {
            if (field.getName().equals(name)) {
                return ResolvableType.forField(field, owner);
            }
        }
        if (owner.isArray() && name.equals("length")) {
            return UNKNOWN;
        }
        throw new IllegalArgumentException(owner == ROOT
                ? "there is no \"" + name + "\"; write #" + name + " for a parameter, or '" + name + "' for a constant"
                : owner.toClass().getSimpleName() + " has no public property \"" + name
                        + "\"; mend the name, or write ['" + name + "'] for a map's key or a subtype's property");
    }

    private static ResolvableType method(ResolvableType owner, String name, int arguments) {
        if (name.equals("toString") && arguments == 0) {
            KeyText.check(owner);
        }
        List<Method> found = methodsOf(owner).filter(method -> method.getName().equals(name)
                && (method.getParameterCount() == arguments || method.isVarArgs())).toList();
        if (found.isEmpty()) {
            throw new IllegalArgumentException(owner.toClass().getSimpleName() + " has no public method \"" + name
                    + "\" with " + arguments + " parameters; mend the name or the arguments");
        }
        return found.size() == 1 ? returnTypeOf(found.get(0), owner) : UNKNOWN;
    }

    /** A public class that inherits a method from a hidden one has only a bridge to it, so those come last. */
    private static Stream<Method> methodsOf(ResolvableType owner) {
        Class<?> type = ClassUtils.resolvePrimitiveIfNecessary(owner.toClass());
        return Stream.of(type, Object.class).flatMap(each -> Stream.of(each.getMethods())).distinct()
                .sorted((a, b) -> Boolean.compare(a.isBridge(), b.isBridge()));
    }

    private static ResolvableType returnTypeOf(Method method, ResolvableType owner) {
        return method.getTypeParameters().length > 0 ? UNKNOWN
                : ResolvableType.forType(method.getGenericReturnType(), owner);
    }

    /** After {@code T(...)} may come a static member of that type, or one of {@link Class} itself. */
    private static boolean isMemberOfClass(SpelNode node) {
        String name = node instanceof MethodReference method ? method.getName()
                : "get" + StringUtils.capitalize(node.toStringAST());
        return ClassUtils.hasMethod(Class.class, name);
    }

    private static boolean isKnown(ResolvableType type) {
        return type.toClass() != Object.class;
    }
}
