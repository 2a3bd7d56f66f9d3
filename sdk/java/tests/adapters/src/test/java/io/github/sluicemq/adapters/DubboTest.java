package io.github.sluicemq.adapters;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.protobuf.StringValue;
import io.github.sluicemq.guard.GuardEvent;
import io.github.sluicemq.guard.GuardListener;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.dubbo.DubboRefusal;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.apache.dubbo.config.MethodConfig;
import org.apache.dubbo.config.ReferenceConfig;
import org.apache.dubbo.config.ServiceConfig;
import org.apache.dubbo.config.ServiceConfigBase;
import org.apache.dubbo.config.annotation.DubboService;
import org.apache.dubbo.config.annotation.Method;
import org.apache.dubbo.rpc.RpcContext;
import org.apache.dubbo.rpc.RpcException;
import org.apache.dubbo.rpc.model.ModuleModel;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;

/** A Boot service with Dubbo's own starter, which calls itself over both protocols by direct URLs. */
@Timeout(120)
@ExtendWith(OutputCaptureExtension.class)
public class DubboTest {
    /** 127.0.0.1 as one number. Given in any form that it knows for loopback, Dubbo listens on every interface. */
    private static final String LOOPBACK = "2130706433";
    private static final Queue<GuardEvent> EVENTS = new ConcurrentLinkedQueue<>();
    private static final BlockingQueue<CompletableFuture<String>> REPORTS = new LinkedBlockingQueue<>();

    private static ConfigurableApplicationContext context;
    private static ModuleModel module;

    public interface Prices {
        String price(String customer);

        CompletableFuture<String> report();

        String byTenant();

        String byApplication();

        String byObject(int[] values);

        String misspelt();

        String ping();

        String annotated(String customer);

        CompletableFuture<String> annotatedFuture(String customer);

        StringValue byMessage(StringValue customer);
    }

    /** It has no parameters, for tests of references. */
    public interface Stock {
        String count(String item);

        CompletableFuture<String> reserve();

        CompletableFuture<String> fail();

        String hang();
    }

    @DubboService(parameters = {"sluice.quota", "prices", "sluice.key", "argument:0"}, methods = {
        @Method(name = "report", parameters = {"sluice.quota", "reports", "sluice.key", "none"}),
        @Method(name = "byTenant", parameters = {"sluice.key", "attachment:tenant"}),
        @Method(name = "byApplication", parameters = {"sluice.quota", "callers", "sluice.key", "application"}),
        @Method(name = "ping", parameters = {"sluice.quota", "none"}),
        @Method(name = "annotated", parameters = {"sluice.quota", "none"}),
        @Method(name = "annotatedFuture", parameters = {"sluice.quota", "none"}),
        @Method(name = "misspelt", parameters = {"sluice.quota", "pricse", "sluice.key", "none"})})
    public static class PriceService implements Prices {
        @Override
        public String price(String customer) {
            return "9.99";
        }

        @Override
        public CompletableFuture<String> report() {
            CompletableFuture<String> report = new CompletableFuture<>();
            REPORTS.add(report);
            return report;
        }

        @Override
        public String byTenant() {
            return "ok";
        }

        @Override
        public String byApplication() {
            return "ok";
        }

        @Override
        public String byObject(int[] values) {
            return "ok";
        }

        @Override
        public String misspelt() {
            return "ok";
        }

        @Override
        public String ping() {
            return "ok";
        }

        @Override
        @RateLimited(value = "prices", key = "#p0")
        public String annotated(String customer) {
            return "ok";
        }

        @Override
        @RateLimited(value = "prices", key = "#p0")
        public CompletableFuture<String> annotatedFuture(String customer) {
            return CompletableFuture.completedFuture("ok");
        }

        @Override
        public StringValue byMessage(StringValue customer) {
            return customer;
        }
    }

    @DubboService
    public static class StockService implements Stock {
        @Override
        public String count(String item) {
            return "3";
        }

        @Override
        public CompletableFuture<String> reserve() {
            return new PriceService().report();
        }

        @Override
        public CompletableFuture<String> fail() {
            return CompletableFuture.failedFuture(new IllegalStateException("out of order"));
        }

        @Override
        public String hang() {
            RpcContext.startAsync();
            return null;
        }
    }

    @EnableAutoConfiguration
    static class Service {
        @Bean
        GuardListener events() {
            return EVENTS::add;
        }
    }

    @BeforeAll
    static void start() throws IOException {
        Quotas.define("impatient", "{'rate': '100/s'}");
        Quotas.define("lenient", "{'rate': '100/s'}");
        Quotas.define("prices", "{'algorithm': 'sliding-window', 'rate': '1/h', 'per': 'key'}");
        context = new SpringApplicationBuilder(Service.class).web(WebApplicationType.NONE)
                .properties(Quotas.PROPERTIES)
                .properties("sluice.guard.quotas.impatient.timeout=50ms", "sluice.guard.quotas.lenient.timeout=50ms",
                        "sluice.guard.quotas.lenient.outage=allow")
                .properties("sluice.sentinel.enabled=false", "spring.cloud.gateway.server.webflux.enabled=false",
                        "spring.cloud.gateway.server.webflux.redis.enabled=false",
                        "dubbo.scan.base-packages=" + DubboTest.class.getPackageName(),
                        "dubbo.application.name=shop", "dubbo.application.qos-enable=false",
                        "dubbo.application.register-mode=interface",
                        "dubbo.registry.address=N/A", "dubbo.provider.scope=remote",
                        "dubbo.protocols.dubbo.name=dubbo", "dubbo.protocols.dubbo.host=" + LOOPBACK,
                        "dubbo.protocols.dubbo.port=" + freePort(),
                        "dubbo.protocols.tri.name=tri", "dubbo.protocols.tri.host=" + LOOPBACK,
                        "dubbo.protocols.tri.port=" + freePort())
                .run();
        module = context.getBean(ModuleModel.class);
        for (ServiceConfigBase<?> service : module.getConfigManager().getServices()) {
            assertThat(service.getExportedUrls()).hasSize(2).allSatisfy(url -> assertThat(url.getParameters())
                    .containsEntry("bind.ip", LOOPBACK).containsEntry("anyhost", "false"));
        }
    }

    @AfterAll
    static void stop() {
        context.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aProvidersRefusalIsALimitExceptionThatIsNeitherRetriedNorLogged(String protocol, CapturedOutput output) {
        Prices prices = reference(Prices.class, protocol).get();
        assertThat(prices.price("ann-" + protocol)).isEqualTo("9.99");

        EVENTS.clear();
        int logged = output.length();
        DubboRefusal refusal = refusal(catchThrowable(() -> prices.price("ann-" + protocol)));
        assertThat(refusal.code()).isEqualTo("quota_exceeded");
        assertThat(refusal.retryAfter().orElseThrow()).isBetween(Duration.ofMinutes(50), Duration.ofMinutes(61));
        assertThat(EVENTS).extracting(GuardEvent::result).containsExactly(GuardEvent.Result.REFUSED);
        assertThat(output.toString().substring(logged)).doesNotContain("ExceptionFilter");

        assertThat(prices.price("bob-" + protocol)).isEqualTo("9.99");
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void countsByAnAttachmentOrTheCallingApplication(String protocol) {
        Prices prices = reference(Prices.class, protocol).get();
        for (String tenant : List.of("acme-", "zeta-")) {
            RpcContext.getClientAttachment().setAttachment("tenant", tenant + protocol);
            assertThat(prices.byTenant()).isEqualTo("ok");
        }
        RpcContext.getClientAttachment().setAttachment("tenant", "acme-" + protocol);
        refusal(catchThrowable(prices::byTenant));

        Quotas.define("callers", "{'rate': '100/h', 'per': 'key', 'overrides': {'shop': {'rate': '0/h'}}}");
        assertThat(refusal(catchThrowable(prices::byApplication)).retryAfter()).isEmpty();
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aProviderHoldsItsPermitUntilTheFutureCompletes(String protocol) throws Exception {
        Quotas.define("reports", Quotas.ONE_AT_A_TIME);
        Prices prices = reference(Prices.class, protocol).get();
        CompletableFuture<String> first = prices.report();
        CompletableFuture<String> work = REPORTS.take();
        refusal(catchThrowable(prices.report()::get).getCause());

        work.complete("done");
        assertThat(first.get()).isEqualTo("done");
        Eventually.until("the permit is back", () -> Quotas.used("reports") == 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aConsumerHoldsItsPermitUntilTheFutureCompletes(String protocol) throws Exception {
        Quotas.define("reserving", Quotas.ONE_AT_A_TIME);
        ReferenceConfig<Stock> reference = reference(Stock.class, protocol);
        reference.addMethod(method("reserve", "sluice.quota", "reserving"));
        Stock stock = reference.get();
        CompletableFuture<String> first = stock.reserve();
        CompletableFuture<String> work = REPORTS.take();

        CompletableFuture<String> second = stock.reserve();
        refusal(catchThrowable(second::get).getCause());
        assertThat(REPORTS).isEmpty();
        assertThat(stock.count("a method with no quota")).isEqualTo("3");

        work.complete("done");
        assertThat(first.get()).isEqualTo("done");
        Eventually.until("the permit is back", () -> Quotas.used("reserving") == 0);
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aBreakerLearnsOfFailedFutures(String protocol) {
        String breaker = "stock-" + protocol;
        Quotas.define(breaker, Quotas.BREAKER);
        Stock stock = reference(Stock.class, protocol, "sluice.quota", breaker).get();
        for (int i = 0; i < 2; i++) {
            assertThatThrownBy(stock.fail()::get).hasMessageContaining("out of order");
        }
        Eventually.until("the breaker is open", () -> Quotas.isOpen(breaker));
        assertThat(refusal(catchThrowable(() -> stock.count("nails"))).code()).isEqualTo("breaker_open");
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aRefusalByTheAnnotationIsTheSameLimitException(String protocol, CapturedOutput output) {
        Prices prices = reference(Prices.class, protocol).get();
        String customer = "dee-" + protocol;
        assertThat(prices.annotated(customer)).isEqualTo("ok");

        EVENTS.clear();
        int logged = output.length();
        assertThat(refusal(catchThrowable(() -> prices.annotated(customer))).retryAfter()).isPresent();
        assertThat(refusal(catchThrowable(prices.annotatedFuture(customer)::get).getCause()).retryAfter()).isPresent();
        assertThat(EVENTS).as("neither is retried").hasSize(2);
        assertThat(output.toString().substring(logged)).doesNotContain("ExceptionFilter");
    }

    @Test
    void aMethodIsExemptFromTheQuotaOfItsServiceOrReference() {
        ReferenceConfig<Prices> reference = reference(Prices.class, "dubbo", "sluice.quota", "prices");
        reference.addMethod(method("ping", "sluice.quota", "none"));
        Prices prices = reference.get();
        EVENTS.clear();
        assertThat(List.of(prices.ping(), prices.ping())).containsOnly("ok");
        assertThat(EVENTS).isEmpty();

        assertThatThrownBy(reference(Stock.class, "dubbo", "sluice.quota", "none", "sluice.cost", "2")::get)
                .hasMessageContaining("and no quota");
    }

    @Test
    void aRefusalSurvivesAsAGrpcStatus() {
        Prices prices = reference(Prices.class, "tri").get();
        assertThat(prices.byMessage(StringValue.of("cy")).getValue()).isEqualTo("cy");
        assertThat(refusal(catchThrowable(() -> prices.byMessage(StringValue.of("cy")))).retryAfter()).isPresent();
    }

    @Test
    void aConsumerIsChargedOnceForACallThatFailoverRetries() {
        Quotas.define("calls", "{'algorithm': 'sliding-window', 'rate': '100/h'}");
        Quotas.define("slots", "{'algorithm': 'concurrency', 'limit': 5}");
        ReferenceConfig<Stock> reference = reference(Stock.class, "dubbo", "sluice.quota", "calls,slots",
                "sluice.cost", "5");
        reference.setTimeout(50);
        assertThatThrownBy(reference.get()::hang).hasMessageContaining("Tried 3 times");
        assertThat(Quotas.used("calls")).isEqualTo(5);
        Eventually.until("the permit is back", () -> Quotas.used("slots") == 0);
    }

    @Test
    void followsTheOutagePolicies() {
        Stock strict = reference(Stock.class, "dubbo", "sluice.quota", "impatient").get();
        Stock lenient = reference(Stock.class, "dubbo", "sluice.quota", "lenient").get();
        Quotas.CLUSTER.node(0).freeze();
        try {
            assertThat(refusal(catchThrowable(() -> strict.count("nails"))).code()).isEqualTo("unavailable");
            assertThat(lenient.count("nails")).isEqualTo("3");
        } finally {
            Quotas.CLUSTER.node(0).thaw();
        }
    }

    @Test
    void aConsumerWaitsForRoom() {
        Quotas.define("paced", "{'algorithm': 'sliding-window', 'rate': '1/100ms'}");
        Stock stock = reference(Stock.class, "dubbo", "sluice.quota", "paced", "sluice.wait", "1m").get();
        long began = System.nanoTime();
        assertThat(List.of(stock.count("a"), stock.count("b"), stock.count("c"))).containsOnly("3");
        assertThat(Duration.ofNanos(System.nanoTime() - began)).isGreaterThan(Duration.ofMillis(150));
    }

    @ParameterizedTest
    @ValueSource(strings = {"dubbo", "tri"})
    void aMistakeFailsTheCallAndIsNoRefusal(String protocol) {
        Prices prices = reference(Prices.class, protocol).get();
        assertThatThrownBy(prices::misspelt).hasMessageContaining("not_found").isInstanceOfSatisfying(
                RpcException.class, e -> assertThat(e.isLimitExceed()).isFalse());
        assertThatThrownBy(() -> prices.byObject(new int[] {1})).hasMessageContaining("has no toString");
    }

    @Test
    void misspeltParametersStopAServiceOrAReference() {
        assertThatThrownBy(reference(Stock.class, "dubbo", "sluice.qouta", "a")::get)
                .hasMessageContaining("there is no parameter sluice.qouta");
        assertThatThrownBy(reference(Stock.class, "dubbo", "sluice.key", "application")::get)
                .hasMessageContaining("and no quota");
        assertThatThrownBy(reference(Stock.class, "dubbo", "sluice.quota", "a", "sluice.key", "arg0")::get)
                .hasMessageContaining("write argument:0");

        ServiceConfig<Stock> service = new ServiceConfig<>(module);
        service.setInterface(Stock.class);
        service.setRef(new StockService());
        service.setGroup("misspelt");
        service.addMethod(method("count", "sluice.quotas", "a"));
        assertThatThrownBy(service::export).hasMessageContaining("Stock.count cannot be limited");
        module.getConfigManager().removeConfig(service);
    }

    private static DubboRefusal refusal(Throwable failure) {
        assertThat(failure).isInstanceOfSatisfying(RpcException.class,
                e -> assertThat(e.isLimitExceed()).as("%s is a limit exception", e).isTrue());
        return DubboRefusal.of(failure).orElseThrow();
    }

    private static <T> ReferenceConfig<T> reference(Class<T> type, String protocol, String... parameters) {
        ReferenceConfig<T> reference = new ReferenceConfig<>(module);
        reference.setInterface(type);
        reference.setUrl(protocol + "://127.0.0.1:" + port(protocol));
        reference.setScope("remote");
        reference.setTimeout((int) Eventually.PATIENCE.toMillis());
        reference.setParameters(pairs(parameters));
        return reference;
    }

    private static int port(String protocol) {
        return context.getEnvironment().getRequiredProperty("dubbo.protocols." + protocol + ".port", Integer.class);
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }

    private static MethodConfig method(String name, String... parameters) {
        MethodConfig method = new MethodConfig();
        method.setName(name);
        method.setParameters(pairs(parameters));
        return method;
    }

    private static Map<String, String> pairs(String... namesAndValues) {
        Map<String, String> map = new HashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            map.put(namesAndValues[i], namesAndValues[i + 1]);
        }
        return map;
    }
}
