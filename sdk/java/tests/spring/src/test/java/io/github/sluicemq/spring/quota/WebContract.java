package io.github.sluicemq.spring.quota;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.guard.Guard;
import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import io.github.sluicemq.spring.RateLimited;
import io.github.sluicemq.spring.SharedCluster;
import java.io.IOException;
import java.io.InputStream;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.NoSuchElementException;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.core.io.InputStreamResource;
import org.springframework.core.io.Resource;
import org.springframework.http.HttpStatus;
import org.springframework.http.MediaType;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** What holds on MVC and on WebFlux alike. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class WebContract {
    private static final Map<String, CompletableFuture<String>> WORK = new ConcurrentHashMap<>();

    ConfigurableApplicationContext service;
    Http http;
    Quotas quotas;

    abstract SpringApplicationBuilder configure(SpringApplicationBuilder builder);

    /** The work of a key's request, which the test ends. */
    static CompletableFuture<String> work(String key) {
        return WORK.computeIfAbsent(key, absent -> new CompletableFuture<>());
    }

    static String newKey() {
        return UUID.randomUUID().toString();
    }

    @BeforeAll
    void start() {
        service = configure(new SpringApplicationBuilder(Service.class).properties(SharedCluster.properties())
                .properties("server.address=127.0.0.1", "server.port=0", "server.shutdown=immediate",
                        "spring.main.banner-mode=off")).run();
        http = Http.of(service);
        quotas = new Quotas(service.getBean(SluiceClient.class));
    }

    @AfterAll
    void stop() {
        service.close();
    }

    @ParameterizedTest
    @ValueSource(strings = {"/plain", "/mono", "/flux", "/future", "/below"})
    void aGrantHasTheHeadersAndARefusalIs429(String path) {
        String url = path + "?key=" + newKey();
        HttpResponse<String> granted = http.get(url);
        assertThat(granted.statusCode()).isEqualTo(200);
        assertThat(granted.body()).contains("hello");
        assertThat(granted.headers().allValues("RateLimit-Policy")).containsExactly("\"twice\";q=2");
        assertThat(granted.headers().allValues("RateLimit")).singleElement().asString().startsWith("\"twice\";r=1;t=");

        http.get(url);
        HttpResponse<String> refused = http.get(url);
        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.headers().allValues("RateLimit"))
                .containsExactly("\"twice\";r=0;t=" + refused.headers().firstValue("Retry-After").orElseThrow());
        assertThat(refused.headers().firstValue("Content-Type")).hasValue("application/json");
        assertThat(refused.body()).startsWith("{\"code\":\"quota_exceeded\",\"message\":\"quota \\\"twice\\\"")
                .contains("\"limit\":\"twice\",\"retry_after_ms\":");
    }

    @Test
    void aHandlerThatWaitsForItsQuotaIsNotOnAnEventLoop() {
        HttpResponse<String> response = http.post("/body", newKey());
        assertThat(response.body()).isEqualTo("may block");
        assertThat(response.headers().firstValue("RateLimit")).isPresent();
    }

    @Test
    void aQuotaThatIsAskedOftenIsDescribedOnce() {
        assertThat(http.get("/often?key=" + newKey()).headers().allValues("RateLimit")).singleElement().asString()
                .matches("\"credits\";r=99;t=\\d+, \"twice\";r=0;t=\\d+");
    }

    @Test
    void theUsersExceptionHandlerWinsAndIsNotLimitedItself() {
        String url = "/own?key=" + newKey();
        http.get(url);
        http.get(url);
        HttpResponse<String> response = http.get(url);
        assertThat(response.statusCode()).isEqualTo(402);
        assertThat(response.body()).isEqualTo("pay for twice");
    }

    @ParameterizedTest
    @CsvSource({"advised, 429", "local, 429", "shadowed, 409"})
    void aCatchAllGetsNoRefusal(String controller, int status) {
        for (String way : List.of("plain", "mono", "future", "void", "below", "wrapped")) {
            String url = "/" + controller + "/" + way + "?key=" + newKey();
            assertThat(http.get(url).statusCode()).as(url).isEqualTo(200);
            http.get(url);
            HttpResponse<String> refused = http.get(url);
            assertThat(refused.statusCode()).as(url).isEqualTo(status);
            assertThat(refused.body()).as(url).contains("twice");
        }
        assertThat(http.get("/" + controller + "/broken").body()).isEqualTo("caught");
    }

    @Test
    void aRefusalThatTheServiceHasTurnedIntoItsOwnExceptionGoesToThatOnesHandler() {
        String url = "/advised/translated?key=" + newKey();
        http.get(url);
        http.get(url);
        assertThat(http.get(url).statusCode()).isEqualTo(410);
    }

    @Test
    void aPermitIsHeldWhileAResourceIsSent() {
        String key = newKey();
        CompletableFuture<HttpResponse<String>> response = http.start("/resource?key=" + key);
        Eventually.until("the body is being read", () -> WORK.containsKey(key));
        assertThat(quotas.isSlotHeld(key)).isTrue();
        work(key).complete("done");
        assertThat(response.join().statusCode()).isEqualTo(200);
        assertThat(quotas.hasFailed(key)).isFalse();
    }

    @Test
    void aLimitedHandlerKeepsItsDeclaredStatus() {
        String key = newKey();
        assertThat(http.get("/broken?key=" + key).statusCode()).isEqualTo(501);
        assertThat(quotas.hasFailed(key)).isTrue();
    }

    @Test
    void anOutageIs503() {
        HttpResponse<String> response = http.get("/outage");
        assertThat(response.statusCode()).isEqualTo(503);
        assertThat(response.headers().firstValue("Retry-After")).hasValue("1");
        assertThat(response.body()).contains("\"unavailable\"").doesNotContain("127.");
    }

    @ParameterizedTest
    @CsvSource({
        "200, 200, false", "404, 404, false", "502, 502, true", "thrown-404, 404, false", "thrown-503, 503, true",
        "handled, 410, false", "unhandled, 500, true"
    })
    void aBreakerGoesByTheStatus(String how, int status, boolean failure) {
        for (String path : new String[] {"/end", "/end-later"}) {
            String key = newKey();
            assertThat(http.get(path + "?how=" + how + "&key=" + key).statusCode()).as(path).isEqualTo(status);
            assertThat(quotas.hasFailed(key)).as(path).isEqualTo(failure);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"/held-future", "/held-entity"})
    void aPermitIsHeldUntilTheResponseEnds(String path) {
        assertHeldUntilTheEnd(path);
    }

    @Test
    void aClientThatLeavesAStreamFreesItsPermitAndIsNoFailure() throws IOException {
        assertFreedWhenTheClientLeaves("/ticks");
        assertFreedWhenTheClientLeaves("/ticks-entity");
        assertFreedWhenTheClientLeaves("/endless-resource");
    }

    void assertHeldUntilTheEnd(String path) {
        for (boolean fails : new boolean[] {false, true}) {
            String key = newKey();
            CompletableFuture<HttpResponse<String>> response = http.start(path + "?key=" + key);
            Eventually.until("the work has begun", () -> WORK.containsKey(key));
            assertThat(http.get(path + "?key=" + key).statusCode()).isEqualTo(429);
            if (fails) {
                work(key).completeExceptionally(new ResponseStatusException(HttpStatus.BAD_GATEWAY));
                assertThat(response.join().statusCode()).isEqualTo(502);
            } else {
                work(key).complete("done");
                assertThat(response.join().body()).contains("done");
            }
            assertThat(quotas.hasFailed(key)).isEqualTo(fails);
        }
    }

    void assertFreedWhenTheClientLeaves(String path) throws IOException {
        String key = newKey();
        try (Socket socket = new Socket("127.0.0.1", Integer.parseInt(http.port()))) {
            socket.getOutputStream()
                    .write(("GET " + path + "?key=" + key + " HTTP/1.1\r\nHost: test\r\n\r\n").getBytes(US_ASCII));
            assertThat(socket.getInputStream().readNBytes(12)).asString(US_ASCII).isEqualTo("HTTP/1.1 200");
            assertThat(quotas.isSlotHeld(key)).isTrue();
        }
        assertThat(quotas.hasFailed(key)).as(path).isFalse();
    }

    static class Greetings {
        @RateLimited(value = "twice", key = "#key")
        public String greet(String key) {
            return "hello";
        }

        @RateLimited(value = "twice", key = "#key")
        public Mono<String> greetLater(String key) {
            return Mono.just("hello");
        }
    }

    @RestController
    static class Routes {
        private final Greetings greetings;

        Routes(Greetings greetings) {
            this.greetings = greetings;
        }

        @GetMapping("/plain")
        @RateLimited(value = "twice", key = "#key")
        String plain(@RequestParam String key) {
            return "hello";
        }

        @GetMapping("/mono")
        @RateLimited(value = "twice", key = "#key")
        Mono<String> mono(@RequestParam String key) {
            return Mono.just("hello");
        }

        @GetMapping(path = "/flux", produces = MediaType.TEXT_EVENT_STREAM_VALUE)
        @RateLimited(value = "twice", key = "#key")
        Flux<String> flux(@RequestParam String key) {
            return Flux.just("hello", "again");
        }

        @GetMapping("/future")
        @RateLimited(value = "twice", key = "#key")
        CompletableFuture<String> future(@RequestParam String key) {
            return CompletableFuture.supplyAsync(() -> "hello");
        }

        @GetMapping("/below")
        Mono<String> below(@RequestParam String key) {
            return Schedulers.isInNonBlockingThread() ? greetings.greetLater(key) : Mono.just(greetings.greet(key));
        }

        @PostMapping("/body")
        @RateLimited(value = "twice", key = "#key")
        String body(@RequestBody String key) {
            return Schedulers.isInNonBlockingThread() ? "on an event loop" : "may block";
        }

        @GetMapping("/often")
        @RateLimited(value = "credits", key = "#key")
        String often(@RequestParam String key) {
            return greetings.greet(key) + greetings.greet(key);
        }

        @GetMapping("/outage")
        String outage() {
            try (Cluster down = Cluster.plan(1); SluiceClient client = SluiceClient.builder(down.servers()).start()) {
                return Guard.builder(client).timeout(Duration.ofMillis(1)).build().enter(QuotaRequest.of("twice"))
                        .toString();
            }
        }

        @GetMapping("/end")
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        ResponseEntity<String> end(@RequestParam String key, @RequestParam String how) {
            return switch (how) {
                case "thrown-404" -> throw new ResponseStatusException(HttpStatus.NOT_FOUND);
                case "thrown-503" -> throw new ResponseStatusException(HttpStatus.SERVICE_UNAVAILABLE);
                case "handled" -> throw new NoSuchElementException();
                case "unhandled" -> throw new IllegalStateException("as the test asks");
                default -> ResponseEntity.status(Integer.parseInt(how)).body("ended");
            };
        }

        @GetMapping("/broken")
        @ResponseStatus(HttpStatus.NOT_IMPLEMENTED)
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        void broken(@RequestParam String key) {
        }

        @GetMapping("/end-later")
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        Mono<ResponseEntity<String>> endLater(@RequestParam String key, @RequestParam String how) {
            return Mono.delay(Duration.ofMillis(1)).map(tick -> end(key, how));
        }

        @GetMapping("/held-future")
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        CompletableFuture<String> heldFuture(@RequestParam String key) {
            return work(key);
        }

        @GetMapping("/held-entity")
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        ResponseEntity<Mono<String>> heldEntity(@RequestParam String key) {
            return ResponseEntity.ok(Mono.fromFuture(work(key)));
        }

        @GetMapping("/resource")
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        ResponseEntity<Resource> resource(@RequestParam String key) {
            return ResponseEntity.ok(new InputStreamResource(new InputStream() {
                @Override
                public int read() {
                    work(key).join();
                    return -1;
                }
            }));
        }

        @GetMapping("/endless-resource")
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        Resource endlessResource(@RequestParam String key) {
            return new InputStreamResource(new InputStream() {
                @Override
                public int read() {
                    return 0;
                }
            });
        }

        @GetMapping(path = "/ticks", produces = MediaType.TEXT_EVENT_STREAM_VALUE)
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        Flux<String> ticks(@RequestParam String key) {
            return Flux.interval(Duration.ofMillis(10)).onBackpressureDrop().map(String::valueOf);
        }

        @GetMapping(path = "/ticks-entity", produces = MediaType.TEXT_EVENT_STREAM_VALUE)
        @RateLimited(value = {"slot", "fuse"}, key = "#key")
        ResponseEntity<Flux<String>> ticksEntity(@RequestParam String key) {
            return ResponseEntity.ok(ticks(key));
        }

        @ExceptionHandler
        ResponseEntity<String> gone(NoSuchElementException e) {
            return ResponseEntity.status(HttpStatus.GONE).body("gone");
        }
    }

    @RestController
    @RateLimited(value = "twice", key = "#key")
    static class OwnAnswer {
        @GetMapping("/own")
        String own(@RequestParam String key) {
            return "hello";
        }

        @ExceptionHandler
        ResponseEntity<String> refused(RefusedException e) {
            return ResponseEntity.status(HttpStatus.PAYMENT_REQUIRED).body("pay for " + e.limit().orElseThrow());
        }
    }

    @EnableAutoConfiguration
    @Import({Routes.class, OwnAnswer.class, Greetings.class, CatchAlls.class})
    static class Service {
    }
}
