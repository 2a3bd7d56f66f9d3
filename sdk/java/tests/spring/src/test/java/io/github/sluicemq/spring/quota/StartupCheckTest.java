package io.github.sluicemq.spring.quota;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatExceptionOfType;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.SharedCluster;
import io.github.sluicemq.spring.SluiceAutoConfiguration;
import java.security.Principal;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.aop.support.AopUtils;
import org.springframework.boot.autoconfigure.AutoConfigurations;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import reactor.core.publisher.Mono;

/** These contexts lack Boot's AOP configuration, and so make JDK proxies where a bean has an interface. */
@ExtendWith(OutputCaptureExtension.class)
class StartupCheckTest {
    private final ApplicationContextRunner runner = new ApplicationContextRunner()
            .withPropertyValues(SharedCluster.properties())
            .withConfiguration(
                    AutoConfigurations.of(SluiceAutoConfiguration.class, RateLimitedAutoConfiguration.class));

    static Stream<Arguments> mistakes() {
        return Stream.of(
                arguments(NoFallback.class, "the fallback \"bussy\" does not exist; declare void bussy(String)"),
                arguments(FallbackParameters.class, "has the wrong signature"),
                arguments(FallbackResult.class, "has the wrong signature"),
                arguments(Syntax.class, "is no valid expression"),
                arguments(Variable.class, "there is no variable #userid; use one of [#userId]"),
                arguments(NoHash.class, "write #userId for a parameter"),
                arguments(NoBean.class, "there is no bean @tennants"),
                arguments(Property.class, "Order has no public property \"custmer\""),
                arguments(ResultProperty.class, "Answer has no public property \"token\""),
                arguments(Placeholder.class, "set the property"),
                arguments(Wait.class, "maxWait \"soon\" is no time"),
                arguments(BareWait.class, "write 2s or 2ms"),
                arguments(MonoKey.class, "Mono, whose value is not there yet"),
                arguments(JoinedKey.class, "not there yet"),
                arguments(PrintedKey.class, "not there yet"),
                arguments(StreamKey.class, "not there yet"),
                arguments(ArrayKey.class, "long[], which has no toString"),
                arguments(LambdaKey.class, "has no toString"),
                arguments(NestedKey.class, "has no toString"),
                arguments(TwoWaits.class, "give it once"),
                arguments(Private.class, "private or static"),
                arguments(Static.class, "private or static"),
                arguments(FinalMethod.class, "remove final"),
                arguments(FinalClass.class, "final class"),
                arguments(PlainFuture.class, "return a CompletableFuture"),
                arguments(BesideTheInterface.class, "only the methods of its interfaces"));
    }

    @ParameterizedTest
    @MethodSource("mistakes")
    void aMistakeFailsTheStartWithTheMethodAndTheRemedy(Class<?> bean, String explanation) {
        runner.withBean(bean).run(context -> assertThat(context).getFailure().rootCause()
                .hasMessageContainingAll(bean.getSimpleName() + ".work", explanation));
    }

    @Test
    void aLazyBeanIsCheckedToo() {
        runner.withBean("lazy", Variable.class, Variable::new, definition -> definition.setLazyInit(true))
                .run(context -> assertThat(context).getFailure().hasMessageContaining("#userid"));
    }

    @Test
    void soundExpressionsPass() {
        runner.withBean(Sound.class).run(context -> assertThat(context).hasNotFailed());
    }

    @Test
    void aFinalClassIsLimitedThroughItsInterface() {
        runner.withBean("greeter", Greeter.class).run(context -> {
            new Quotas(context.getBean(SluiceClient.class));
            Supplier<?> greeter = context.getBean("greeter", Supplier.class);
            assertThat(AopUtils.isJdkDynamicProxy(greeter)).isTrue();
            assertThat(greeter.get()).isEqualTo(greeter.get()).isEqualTo("hello");
            assertThatExceptionOfType(RefusedException.class).isThrownBy(greeter::get);
        });
    }

    @Test
    void settingsThatNoAnnotationUsesAreWarnedOf(CapturedOutput log) {
        runner.withBean(Keyed.class).withPropertyValues("sluice.guard.quotas.twise.outage=allow",
                "sluice.guard.quotas.twise.timeout=1s", "sluice.guard.quotas.checkOne.outage=allow")
                .run(context -> assertThat(log.getAll()).containsOnlyOnce("has settings for")
                        .contains("\"twise\", which no @RateLimited names", "the nearest is \"twice\""));
    }

    @Test
    void aKeyThatDisagreesWithThePolicyIsWarnedOfOnce(CapturedOutput log) {
        SharedCluster.quota("check-one", "--rate 100/s");
        SharedCluster.quota("check-user", "--rate 100/s --per user");
        runner.withBean(Keyed.class).run(context -> {
            new Quotas(context.getBean(SluiceClient.class));
            Keyed keyed = context.getBean(Keyed.class);
            for (int i = 0; i < 2; i++) {
                keyed.sound();
                keyed.needless();
                keyed.missing();
            }
            Eventually.until("both are logged", () -> log.getAll().contains("Keyed.needless: its key has no effect")
                    && log.getAll().contains("Keyed.missing: all callers share one counter"));
            assertThat(log.getAll()).containsOnlyOnce("Keyed.needless").doesNotContain("Keyed.sound");
        });
    }

    static class Keyed {
        @RateLimited(value = {"check-one", "twice"}, key = "'keyed'")
        @RateLimited("check-user")
        public void sound() {
        }

        @RateLimited(value = {"check-one", "check-user"}, key = "'keyed'")
        public void needless() {
        }

        @RateLimited("credits")
        public void missing() {
        }
    }

    static final class Greeter implements Supplier<String> {
        @Override
        @RateLimited(value = "twice", key = "'greeter'")
        public String get() {
            return "hello";
        }
    }

    static class Sound {
        @RateLimited(value = "a", key = "#orders[0].customer + #headers[tenant] + #headers['x'].trim() + methodName")
        @RateLimited(value = "b", key = "#user?.name ?: 'anonymous'", cost = "#orders.?[weight > 1].size()")
        @RateLimited(value = "c", key = "#maybe.get().customer", cost = "T(Math).max(#body.length, ${least:1})")
        @RateLimited(value = "d", key = "#root.target.region + #any.whatever + {a: 1}[a] + @environment.toString()")
        @RateLimited(value = "e", key = "T(java.time.DayOfWeek).MONDAY.name() + T(String).name + #user.class.name")
        public void work(List<Shop.Order> orders, Map<String, String> headers, Principal user,
                Optional<Shop.Order> maybe, byte[] body, Object any) {
        }

        @RateLimited(value = "a", fallback = "empty")
        public <T> Mono<List<T>> generic(T value) {
            return Mono.just(List.of(value));
        }

        <T> Mono<List<T>> empty(T value, Throwable cause) {
            return Mono.empty();
        }

        public String getRegion() {
            return "north";
        }
    }

    static class NoFallback {
        @RateLimited(value = "api", fallback = "bussy")
        public void work(String userId) {
        }

        void busy(String userId) {
        }
    }

    static class FallbackParameters {
        @RateLimited(value = "api", fallback = "busy")
        public void work(String userId) {
        }

        void busy(long userId) {
        }
    }

    static class FallbackResult {
        @RateLimited(value = "api", fallback = "busy")
        public Mono<String> work() {
            return Mono.empty();
        }

        Mono<Long> busy() {
            return Mono.empty();
        }
    }

    static class Syntax {
        @RateLimited(value = "api", key = "#userId +")
        public void work(String userId) {
        }
    }

    static class Variable {
        @RateLimited(value = "api", key = "#userid")
        public void work(String userId) {
        }
    }

    static class NoHash {
        @RateLimited(value = "api", key = "userId")
        public void work(String userId) {
        }
    }

    static class NoBean {
        @RateLimited(value = "api", key = "@tennants.of(#userId)")
        public void work(String userId) {
        }
    }

    static class Property {
        @RateLimited(value = "api", key = "#order.custmer")
        public void work(Shop.Order order) {
        }
    }

    static class ResultProperty {
        @RateLimited(value = "api", used = "#result.token")
        public CompletableFuture<Shop.Answer> work() {
            return new CompletableFuture<>();
        }
    }

    static class Placeholder {
        @RateLimited("${no.such.quota}")
        public void work(String userId) {
        }
    }

    static class Wait {
        @RateLimited(value = "api", maxWait = "soon")
        public void work(String userId) {
        }
    }

    static class MonoKey {
        @RateLimited(value = "api", key = "#user")
        public void work(Mono<Principal> user) {
        }
    }

    static class JoinedKey {
        @RateLimited(value = "api", key = "'user:' + #user")
        public void work(CompletableFuture<String> user) {
        }
    }

    static class PrintedKey {
        @RateLimited(value = "api", key = "#user.toString()")
        public void work(Mono<String> user) {
        }
    }

    static class StreamKey {
        @RateLimited(value = "api", key = "#ids.stream()")
        public void work(List<String> ids) {
        }
    }

    static class ArrayKey {
        @RateLimited(value = "api", key = "#ids ?: 'none'")
        public void work(long[] ids) {
        }
    }

    static class LambdaKey {
        @RateLimited(value = "api", key = "#user")
        public void work(Supplier<String> user) {
        }
    }

    static class NestedKey {
        @RateLimited(value = "api", key = "#ids")
        public void work(Optional<List<byte[]>> ids) {
        }
    }

    static class BareWait {
        @RateLimited(value = "api", maxWait = "2")
        public void work() {
        }
    }

    static class TwoWaits {
        @RateLimited(value = "api", maxWait = "1s")
        @RateLimited(value = "site", maxWait = "2s")
        public void work(String userId) {
        }
    }

    static class Private {
        @RateLimited("api")
        private void work() {
        }
    }

    static class Static {
        @RateLimited("api")
        public static void work() {
        }
    }

    static class FinalMethod {
        @RateLimited("api")
        public final void work() {
        }
    }

    static final class FinalClass {
        @RateLimited("api")
        public void work(String userId) {
        }
    }

    static class PlainFuture {
        @RateLimited("api")
        public Future<String> work() {
            return new CompletableFuture<>();
        }
    }

    static class BesideTheInterface implements Runnable {
        @RateLimited("api")
        public void work(String userId) {
        }

        @Override
        public void run() {
        }
    }
}
