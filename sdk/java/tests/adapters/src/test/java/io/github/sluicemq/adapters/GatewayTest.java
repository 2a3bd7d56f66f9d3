package io.github.sluicemq.adapters;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.gateway.RouteQuota;
import io.github.sluicemq.spring.gateway.SluiceRateLimiter;
import io.lettuce.core.resource.ClientResources;
import io.netty.resolver.DefaultAddressResolverGroup;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.cloud.gateway.config.HttpClientCustomizer;
import org.springframework.cloud.gateway.event.RefreshRoutesEvent;
import org.springframework.cloud.gateway.event.RefreshRoutesResultEvent;
import org.springframework.cloud.gateway.filter.FilterDefinition;
import org.springframework.cloud.gateway.filter.ratelimit.KeyResolver;
import org.springframework.cloud.gateway.handler.predicate.PredicateDefinition;
import org.springframework.cloud.gateway.route.RouteDefinition;
import org.springframework.cloud.gateway.route.RouteDefinitionLocator;
import org.springframework.cloud.gateway.route.RouteLocator;
import org.springframework.cloud.gateway.route.builder.RouteLocatorBuilder;
import org.springframework.context.ApplicationListener;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.http.client.ReactorResourceFactory;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

/** A real gateway, which also has RedisRateLimiter, in front of a backend that the tests control. */
@Timeout(120)
class GatewayTest {
    private static final HttpClient HTTP = HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY)
            .version(HttpClient.Version.HTTP_1_1).build();
    private static final Map<String, RouteDefinition> ROUTES = new ConcurrentHashMap<>();
    private static final AtomicReference<RefreshRoutesResultEvent> REFRESHED = new AtomicReference<>();
    /** Requests for a path that ends in /hold, which the backend leaves for a test to answer. */
    private static final BlockingQueue<HttpExchange> HELD = new LinkedBlockingQueue<>();
    private static final AtomicInteger SERVED = new AtomicInteger();

    private static HttpServer backend;
    private static ConfigurableApplicationContext gateway;

    @EnableAutoConfiguration
    static class Gateway {
        @Bean
        KeyResolver byUser() {
            return exchange -> Mono.justOrEmpty(exchange.getRequest().getHeaders().getFirst("X-User"));
        }

        /** Or closing one gateway would stop the event loops of the other. */
        @Bean
        ReactorResourceFactory eventLoops() {
            ReactorResourceFactory resources = new ReactorResourceFactory();
            resources.setUseGlobalResources(false);
            resources.setShutdownQuietPeriod(Duration.ZERO);
            return resources;
        }

        /** Netty's own resolver would open a UDP socket on every interface, here and for Redis. */
        @Bean
        HttpClientCustomizer plainResolver() {
            return client -> client.resolver(DefaultAddressResolverGroup.INSTANCE);
        }

        @Bean(destroyMethod = "shutdown")
        ClientResources redisResources() {
            return ClientResources.builder().addressResolverGroup(DefaultAddressResolverGroup.INSTANCE).build();
        }

        @Bean
        RouteDefinitionLocator changingRoutes() {
            return () -> Flux.fromIterable(ROUTES.values());
        }

        @Bean
        ApplicationListener<RefreshRoutesResultEvent> refreshes() {
            return REFRESHED::set;
        }

        @Bean
        RouteLocator coded(RouteLocatorBuilder routes, SluiceRateLimiter limiter) {
            return routes.routes().route("coded", route -> route.path("/coded").filters(filters -> filters
                    .requestRateLimiter()
                    .rateLimiter(SluiceRateLimiter.class, (RouteQuota quota) -> quota.setQuota("coded"))
                    .configure(filter -> filter.setRateLimiter(limiter))).uri(backendUrl())).build();
        }
    }

    @BeforeAll
    static void start() throws IOException {
        backend = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        backend.createContext("/", exchange -> {
            SERVED.incrementAndGet();
            String path = exchange.getRequestURI().getPath();
            if (path.endsWith("/hold")) {
                HELD.add(exchange);
            } else {
                answer(exchange, path.endsWith("/500") ? 500 : path.endsWith("/429") ? 429 : 200);
            }
        });
        backend.start();
        // The backend stands where Redis would, so RedisRateLimiter fails, and says so in its own headers.
        gateway = gateway().properties(Quotas.PROPERTIES).properties("spring.data.redis.host=127.0.0.1",
                "spring.data.redis.port=" + backend.getAddress().getPort(), "spring.data.redis.timeout=200ms").run();
    }

    @AfterEach
    void forgetRoutes() {
        ROUTES.clear();
    }

    @AfterAll
    static void stop() {
        gateway.close();
        backend.stop(0);
    }

    @Test
    void chargesEachQuotaOfTheRouteUnderTheResolversKey() {
        Quotas.define("site", "{'algorithm': 'sliding-window', 'rate': '100/h'}");
        Quotas.define("user", "{'algorithm': 'sliding-window', 'rate': '4/h', 'per': 'key'}");

        HttpResponse<String> first = get("/orders/1", "ann");
        assertThat(first.statusCode()).isEqualTo(200);
        assertThat(first.headers().allValues("RateLimit-Policy")).containsExactly("\"user\";q=4");
        assertThat(first.headers().firstValue("RateLimit").orElseThrow()).startsWith("\"user\";r=2;t=");
        assertThat(status("/orders/2")).isEqualTo(200);

        int served = SERVED.get();
        HttpResponse<String> refused = get("/orders/3", "ann");
        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.headers().firstValueAsLong("Retry-After").orElseThrow()).isBetween(3000L, 3700L);
        assertThat(SERVED).hasValue(served);
        assertThat(get("/orders/4", "bob").statusCode()).isEqualTo(200);
        assertThat(Quotas.used("site")).isEqualTo(6);
    }

    @Test
    void takesSeveralQuotasWithCommasOrAsAList() {
        Quotas.define("left", "{'algorithm': 'sliding-window', 'rate': '100/h'}");
        Quotas.define("right", "{'algorithm': 'sliding-window', 'rate': '100/h'}");
        for (FilterDefinition filter : List.of(sluice("quota=left, right"), sluice("quota.0=left", "quota.1=right"),
                sluice("quota[0]=left", "quota[1]=right"))) {
            route("both", filter);
            assertThat(status("/both")).isEqualTo(200);
        }
        assertThat(List.of(Quotas.used("left"), Quotas.used("right"))).containsOnly(3L);
    }

    @Test
    void limitsARouteThatIsBuiltInJava() {
        Quotas.define("coded", "{'rate': '1/h'}");
        assertThat(List.of(status("/coded"), status("/coded"))).containsExactly(200, 429);
    }

    @Test
    void holdsAPermitUntilTheBodyHasBeenSent() throws Exception {
        Quotas.define("stream", Quotas.ONE_AT_A_TIME);
        route("stream", sluice("quota=stream"));

        var first = HTTP.sendAsync(request(gateway, "/stream/hold", "ann"), HttpResponse.BodyHandlers.ofInputStream());
        HttpExchange held = HELD.take();
        held.sendResponseHeaders(200, 0);
        held.getResponseBody().write('a');
        held.getResponseBody().flush();
        assertThat(first.get().body().read()).isEqualTo('a');
        assertThat(status("/stream")).isEqualTo(429);

        held.close();
        Eventually.until("the permit is back", () -> status("/stream") == 200);
    }

    @Test
    void givesBackThePermitOfAClientThatHangsUp() throws Exception {
        Quotas.define("gone", Quotas.ONE_AT_A_TIME);
        route("gone", sluice("quota=gone"));

        HttpExchange held;
        try (Socket client = new Socket(InetAddress.getLoopbackAddress(), port(gateway))) {
            client.getOutputStream().write("GET /gone/hold HTTP/1.1\r\nHost: localhost\r\nX-User: ann\r\n\r\n"
                    .getBytes(StandardCharsets.US_ASCII));
            held = HELD.take();
            assertThat(status("/gone")).isEqualTo(429);
        }
        Eventually.until("the permit is back", () -> status("/gone") == 200);
        held.close();
    }

    @Test
    void waitingRequestsHoldNoThread() throws Exception {
        Quotas.define("line", Quotas.ONE_AT_A_TIME);
        route("line", sluice("quota=line", "max-wait=2m"));
        var first = send(gateway, "/line/hold", "ann");
        HttpExchange held = HELD.take();

        int count = Runtime.getRuntime().availableProcessors() + 8;
        var waiting = IntStream.range(0, count).mapToObj(i -> send(gateway, "/line", "ann")).toList();
        Eventually.until("more wait than there are event loops",
                () -> Quotas.show("line").contains("\"waiting\":" + count));

        answer(held, 200);
        assertThat(first.get().statusCode()).isEqualTo(200);
        assertThat(waiting).allSatisfy(response -> assertThat(response.get().statusCode()).isEqualTo(200));
    }

    @Test
    void aBreakerCountsServerErrorsAndNotRefusals() {
        Quotas.define("fuse", Quotas.BREAKER);
        route("fuse", sluice("quota=fuse"));
        int served = SERVED.get();
        for (String path : List.of("/429", "/429", "/429", "/500", "/500")) {
            status("/fuse" + path);
        }
        assertThat(SERVED).hasValue(served + 5);
        Eventually.until("the breaker is open", () -> Quotas.isOpen("fuse"));
        assertThat(status("/fuse")).isEqualTo(429);
    }

    @Test
    void aRetryIsNotRefusedForItsOwnPermit() {
        Quotas.define("again", Quotas.ONE_AT_A_TIME);
        route("again", filter("Retry", "retries=2"), sluice("quota=again"));
        int served = SERVED.get();
        assertThat(status("/again/500")).isEqualTo(500);
        assertThat(SERVED).hasValue(served + 3);
        Eventually.until("no permit is out", () -> Quotas.used("again") == 0);
    }

    @Test
    void followsARefresh() {
        Quotas.define("before", "{'rate': '1/h'}");
        Quotas.define("after", "{'rate': '1/h'}");
        route("moving", sluice("quota=before"));
        assertThat(List.of(status("/moving"), status("/moving"))).containsExactly(200, 429);

        route("moving", sluice("quota=after"));
        assertThat(List.of(status("/moving"), status("/moving"))).containsExactly(200, 429);

        assertThat(rejection("moving", sluice("qouta=before"))).isNotNull();
        assertThat(status("/moving")).as("the old route stays in force").isEqualTo(429);

        route("moving");
        assertThat(status("/moving")).isEqualTo(200);
        assertThat(gateway.getBean(SluiceRateLimiter.class).getConfig()).doesNotContainKey("moving");
    }

    @Test
    void rejectsARouteThatItWouldNotLimitAsWritten() {
        assertThat(rejection("bad", sluice())).hasStackTraceContaining("route \"bad\" cannot be limited: no quota");
        assertThat(rejection("bad", sluice("quota=a", "cots=2")))
                .hasStackTraceContaining("there is no argument sluice-rate-limiter.cots");
        assertThat(rejection("bad", sluice("quota=a", "cost=two"))).hasStackTraceContaining("give a whole number");
        assertThat(rejection("bad", sluice("quota=a", "cost=-1"))).hasStackTraceContaining("use 0 or more");
        assertThat(rejection("bad", sluice("quota=a"), sluice("quota=b")))
                .hasStackTraceContaining("name all quotas in one filter");
        assertThat(rejection("bad", filter("RequestRateLimiter", "sluice-rate-limiter.quota=a")))
                .hasStackTraceContaining("uses another limiter");
    }

    @Test
    void failsTheRequestsOfAQuotaThatDoesNotExist() {
        route("unknown", sluice("quota=no-such-quota"));
        assertThat(status("/unknown")).isEqualTo(500);
    }

    @Test
    void leavesRedisAsTheDefault() {
        route("redis", filter("RequestRateLimiter", "redis-rate-limiter.replenishRate=7",
                "redis-rate-limiter.burstCapacity=7"));
        HttpResponse<String> response = get("/redis", "ann");
        assertThat(response.headers().firstValue("X-RateLimit-Replenish-Rate")).hasValue("7");
        assertThat(response.headers().firstValue("RateLimit")).isEmpty();
    }

    @Test
    void isTheDefaultWhenAloneAndFollowsTheOutagePolicies() {
        ROUTES.put("strict", definition("strict", filter("RequestRateLimiter", "sluice-rate-limiter.quota=strict")));
        ROUTES.put("local", definition("local", filter("RequestRateLimiter", "sluiceRateLimiter.quota=local")));
        ROUTES.put("bare", definition("bare", filter("RequestRateLimiter")));
        try (Cluster down = Cluster.plan(1);
                ConfigurableApplicationContext alone = gateway().run("--sluice.servers=" + down.servers(),
                        "--sluice.guard.quotas.local.outage=rate 1/h",
                        "--spring.cloud.gateway.server.webflux.redis.enabled=false")) {
            HttpResponse<String> refused = send(alone, "/strict", "ann").join();
            assertThat(refused.statusCode()).isEqualTo(503);
            assertThat(refused.headers().firstValue("Retry-After")).hasValue("1");
            assertThat(send(alone, "/local", "ann").join().statusCode()).isEqualTo(200);
            assertThat(send(alone, "/local", "ann").join().statusCode()).isEqualTo(429);
            assertThat(send(alone, "/bare", "ann").join().statusCode()).isEqualTo(500);
        }
    }

    private static SpringApplicationBuilder gateway() {
        return new SpringApplicationBuilder(Gateway.class).properties("spring.config.name=gateway",
                "orders.url=" + backendUrl(), "server.address=127.0.0.1", "server.port=0", "server.shutdown=immediate",
                "dubbo.enabled=false", "sluice.sentinel.enabled=false");
    }

    private static FilterDefinition sluice(String... args) {
        List<String> all = new ArrayList<>(List.of("rate-limiter=#{@sluiceRateLimiter}"));
        List.of(args).forEach(arg -> all.add("sluice-rate-limiter." + arg));
        return filter("RequestRateLimiter", all.toArray(String[]::new));
    }

    private static FilterDefinition filter(String name, String... args) {
        FilterDefinition filter = new FilterDefinition();
        filter.setName(name);
        List.of(args).forEach(arg -> filter.addArg(arg.split("=")[0], arg.split("=")[1]));
        return filter;
    }

    private static RouteDefinition definition(String id, FilterDefinition... filters) {
        RouteDefinition route = new RouteDefinition();
        route.setId(id);
        route.setUri(URI.create(backendUrl()));
        route.setPredicates(List.of(new PredicateDefinition("Path=/" + id + "/**")));
        route.setFilters(List.of(filters));
        return route;
    }

    private static void route(String id, FilterDefinition... filters) {
        assertThat(rejection(id, filters)).isNull();
    }

    /** Refreshes the gateway with the route, and returns why that failed, or null. */
    private static Throwable rejection(String id, FilterDefinition... filters) {
        ROUTES.put(id, definition(id, filters));
        REFRESHED.set(null);
        gateway.publishEvent(new RefreshRoutesEvent(id));
        Eventually.until("the routes are refreshed", () -> REFRESHED.get() != null);
        return REFRESHED.get().getThrowable();
    }

    private static int status(String path) {
        return get(path, "ann").statusCode();
    }

    private static HttpResponse<String> get(String path, String user) {
        return send(gateway, path, user).join();
    }

    private static CompletableFuture<HttpResponse<String>> send(ConfigurableApplicationContext to, String path,
            String user) {
        return HTTP.sendAsync(request(to, path, user), HttpResponse.BodyHandlers.ofString());
    }

    private static HttpRequest request(ConfigurableApplicationContext to, String path, String user) {
        return HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port(to) + path)).header("X-User", user)
                .timeout(Eventually.PATIENCE).build();
    }

    private static int port(ConfigurableApplicationContext context) {
        return context.getEnvironment().getRequiredProperty("local.server.port", Integer.class);
    }

    private static String backendUrl() {
        return "http://127.0.0.1:" + backend.getAddress().getPort();
    }

    private static void answer(HttpExchange exchange, int status) throws IOException {
        exchange.sendResponseHeaders(status, -1);
        exchange.close();
    }
}
