package io.github.sluicemq.spring.quota;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.spring.RateLimited;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.http.ResponseEntity;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.context.request.async.DeferredResult;
import org.springframework.web.servlet.mvc.method.annotation.SseEmitter;
import org.springframework.web.servlet.mvc.method.annotation.StreamingResponseBody;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;

class MvcTest extends WebContract {
    @Override
    SpringApplicationBuilder configure(SpringApplicationBuilder builder) {
        return builder.web(WebApplicationType.SERVLET).sources(AsyncRoutes.class, Caller.class, Accounts.class);
    }

    @ParameterizedTest
    @ValueSource(strings = {"/callable", "/deferred", "/emitter", "/stream"})
    void asynchronousHandlingHoldsItsPermit(String path) {
        assertHeldUntilTheEnd(path);
    }

    @Test
    void aClientThatLeavesADownloadFreesItsPermit() throws IOException {
        assertFreedWhenTheClientLeaves("/download");
    }

    @Test
    void aTimeoutIsAFailureAndTheUsersCallbackStillRuns() {
        String key = newKey();
        assertThat(http.get("/late?key=" + key).statusCode()).isEqualTo(503);
        assertThat(quotas.hasFailed(key)).isTrue();
        assertThat(work(key).join()).isEqualTo("completed");
    }

    @Test
    void theRealCostIsReadFromADeferredResult() {
        String key = newKey();
        assertThat(http.get("/priced?key=" + key).body()).isEqualTo("seven..");
        assertThat(quotas.remaining("credits", key)).isEqualTo(93);
    }

    @Test
    void aClientThatLeavesAnIdleEmitterIsNoticedByAHeartbeat() throws IOException {
        assertFreedWhenTheClientLeaves("/heartbeat");
    }

    @Test
    void aMonoBelowTheHandlerHasTheRequestsThreadLocals() {
        HttpResponse<String> response = http.get("/who?key=" + newKey());
        assertThat(response.body()).isEqualTo("ann");
        assertThat(response.headers().firstValue("RateLimit")).isPresent();
    }

    static class Accounts {
        @RateLimited(value = "twice", key = "#key")
        public Mono<String> who(String key) {
            return Mono.just(SecurityContextHolder.getContext().getAuthentication().getName());
        }
    }

    @RestController
    record Caller(Accounts accounts) {
        @GetMapping("/who")
        String who(@RequestParam String key) {
            SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("ann", ""));
            try {
                return accounts.who(key).block();
            } finally {
                SecurityContextHolder.clearContext();
            }
        }
    }

    @RestController
    @RateLimited(value = {"slot", "fuse"}, key = "#key")
    static class AsyncRoutes {
        @GetMapping("/callable")
        Callable<String> callable(@RequestParam String key) {
            return () -> await(key);
        }

        @GetMapping("/deferred")
        DeferredResult<String> deferred(@RequestParam String key) {
            DeferredResult<String> result = new DeferredResult<>();
            work(key).whenComplete((value, failure) -> {
                if (failure == null) {
                    result.setResult(value);
                } else {
                    result.setErrorResult(failure);
                }
            });
            return result;
        }

        @GetMapping("/emitter")
        SseEmitter emitter(@RequestParam String key) {
            SseEmitter emitter = new SseEmitter();
            work(key).whenComplete((value, failure) -> {
                try {
                    emitter.send(await(key));
                    emitter.complete();
                } catch (IOException | RuntimeException e) {
                    emitter.completeWithError(e);
                }
            });
            return emitter;
        }

        @GetMapping("/heartbeat")
        SseEmitter heartbeat(@RequestParam String key) {
            SseEmitter emitter = new SseEmitter(0L);
            Flux.interval(Duration.ofMillis(10)).onBackpressureDrop()
                    .concatMap(tick -> Mono.fromCallable(() -> {
                        emitter.send(SseEmitter.event().comment(""));
                        return tick;
                    })).onErrorComplete().subscribe();
            return emitter;
        }

        @GetMapping("/stream")
        ResponseEntity<StreamingResponseBody> stream(@RequestParam String key) {
            return ResponseEntity.ok(out -> out.write(await(key).getBytes(US_ASCII)));
        }

        @GetMapping("/download")
        StreamingResponseBody download(@RequestParam String key) {
            return out -> {
                while (true) {
                    out.write(new byte[1 << 16]);
                }
            };
        }

        @GetMapping("/late")
        DeferredResult<String> late(@RequestParam String key) {
            DeferredResult<String> result = new DeferredResult<>(1L);
            result.onCompletion(() -> work(key).complete("completed"));
            return result;
        }

        @GetMapping("/priced")
        @RateLimited(value = "credits", key = "#key", cost = "50", used = "#result.length()")
        DeferredResult<String> priced(@RequestParam String key) {
            DeferredResult<String> result = new DeferredResult<>();
            CompletableFuture.runAsync(() -> result.setResult("seven.."));
            return result;
        }

        private static String await(String key) {
            try {
                return work(key).join();
            } catch (CompletionException e) {
                throw (RuntimeException) e.getCause();
            }
        }
    }
}
