package io.github.sluicemq.spring.quota;

import java.lang.reflect.Method;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.BiConsumer;
import org.springframework.beans.factory.BeanFactory;
import org.springframework.context.expression.BeanFactoryResolver;
import org.springframework.core.DefaultParameterNameDiscoverer;
import org.springframework.core.ResolvableType;
import org.springframework.core.env.Environment;
import org.springframework.expression.EvaluationContext;
import org.springframework.expression.Expression;
import org.springframework.expression.ExpressionException;
import org.springframework.expression.spel.SpelNode;
import org.springframework.expression.spel.standard.SpelExpression;
import org.springframework.expression.spel.standard.SpelExpressionParser;
import org.springframework.expression.spel.support.StandardEvaluationContext;
import org.springframework.expression.spel.support.StandardTypeLocator;

/** Reads the placeholders and the expressions of one method's annotations, and gives each call its variables. */
final class Expressions {
    static final String RESULT = "result";
    private static final SpelExpressionParser PARSER = new SpelExpressionParser();

    private final Declaration declaration;
    private final BeanFactory beans;
    private final Environment environment;
    private final Map<String, Integer> positions = new HashMap<>();
    private final Map<String, ResolvableType> types = new LinkedHashMap<>();
    /** Its resolvers remember what they have looked up, for all calls. */
    private final StandardEvaluationContext shared = new StandardEvaluationContext();

    Expressions(Declaration declaration, BeanFactory beans, Environment environment) {
        this.declaration = declaration;
        this.beans = beans;
        this.environment = environment;
        shared.setBeanResolver(new BeanFactoryResolver(beans));
        shared.setTypeConverter(new KeyText.Converter());
        shared.setTypeLocator(new StandardTypeLocator(declaration.beanClass().getClassLoader()));
        Method method = declaration.annotatedMethod();
        String[] names = new DefaultParameterNameDiscoverer().getParameterNames(method);
        for (int i = 0; i < method.getParameterCount(); i++) {
            define("p" + i, i);
            define("a" + i, i);
        }
        for (int i = 0; names != null && i < names.length; i++) {
            define(names[i], i);
        }
    }

    /** Fills in the placeholders. */
    String text(String attribute, String value) {
        try {
            return environment.resolveRequiredPlaceholders(value).strip();
        } catch (IllegalArgumentException e) {
            throw declaration.mistake(
                    attribute + " cannot be read (" + e.getMessage() + "); set the property, or give it a default");
        }
    }

    /** Returns null for an attribute that is not set. The type of {@code #result} is null where there is none. */
    Expression parse(String attribute, String value, ResolvableType result) {
        return parse(attribute, value, result, ExpressionChecker::check);
    }

    /** Returns null if there is no key. */
    Expression parseKey(String value) {
        return parse("key", value, null, ExpressionChecker::checkKey);
    }

    private Expression parse(String attribute, String value, ResolvableType result,
            BiConsumer<ExpressionChecker, SpelNode> check) {
        if (value.isEmpty()) {
            return null;
        }
        String source = text(attribute, value);
        Map<String, ResolvableType> variables = new LinkedHashMap<>(types);
        if (result != null) {
            variables.put(RESULT, result);
        }
        try {
            SpelExpression expression = PARSER.parseRaw(source);
            check.accept(new ExpressionChecker(variables, beans, shared, declaration.beanClass()), expression.getAST());
            return expression;
        } catch (ExpressionException e) {
            throw declaration.mistake(attribute + " \"" + source + "\" is no valid expression ("
                    + e.getSimpleMessage() + "); write SpEL, such as #userId, or 'text' for a constant");
        } catch (IllegalArgumentException e) {
            throw declaration.mistake(attribute + " \"" + source + "\": " + e.getMessage());
        }
    }

    /** The result is null before the call. */
    EvaluationContext contextOf(Object target, Object[] arguments, Object result) {
        StandardEvaluationContext context =
                new StandardEvaluationContext(new Root(target, declaration.method().getName())) {
                    @Override
                    public Object lookupVariable(String name) {
                        Integer position = positions.get(name);
                        return position == null || result != null && name.equals(RESULT) ? result : arguments[position];
                    }
                };
        shared.applyDelegatesTo(context);
        return context;
    }

    private void define(String name, int position) {
        positions.put(name, position);
        types.put(name, ResolvableType.forMethodParameter(declaration.method(), position, declaration.beanClass()));
    }

    /** What a bare name in an expression is looked up in. */
    public record Root(Object target, String methodName) {
    }
}
