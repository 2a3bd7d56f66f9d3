package io.github.sluicemq.spring.quota;

import io.github.sluicemq.guard.RefusedException;
import io.github.sluicemq.spring.RateLimited;
import java.util.NoSuchElementException;
import java.util.concurrent.CompletableFuture;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.context.annotation.Configuration;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.http.HttpStatus;
import org.springframework.http.ResponseEntity;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RequestMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.bind.annotation.RestControllerAdvice;
import reactor.core.publisher.Mono;

/** Each way for a refusal to come, under each place where a service may have a handler for every exception. */
@Configuration(proxyBeanMethods = false)
class CatchAlls {
    abstract static class Ways {
        @Autowired
        private WebContract.Greetings greetings;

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

        @GetMapping("/future")
        @RateLimited(value = "twice", key = "#key")
        CompletableFuture<String> future(@RequestParam String key) {
            return CompletableFuture.completedFuture("hello");
        }

        @GetMapping("/void")
        Mono<Void> nothing(@RequestParam String key) {
            return greetings.greetLater(key).then();
        }

        @GetMapping("/below")
        String below(@RequestParam String key) {
            return greetings.greet(key);
        }

        @GetMapping("/wrapped")
        String wrapped(@RequestParam String key) {
            return CompletableFuture.supplyAsync(() -> greetings.greet(key)).join();
        }

        @GetMapping("/translated")
        Mono<String> translated(@RequestParam String key) {
            return greetings.greetLater(key).onErrorMap(NoSuchElementException::new);
        }

        @GetMapping("/broken")
        String broken() {
            throw new IllegalStateException();
        }
    }

    @RestController
    @RequestMapping("/advised")
    static class Advised extends Ways {
    }

    @RestControllerAdvice(assignableTypes = Advised.class)
    static class Advice {
        @ExceptionHandler
        ResponseEntity<String> any(Exception e) {
            return ResponseEntity.internalServerError().body("caught");
        }

        @ExceptionHandler
        ResponseEntity<String> gone(NoSuchElementException e) {
            return ResponseEntity.status(HttpStatus.GONE).body("gone");
        }
    }

    @RestController
    @RequestMapping("/local")
    static class Local extends Ways {
        @ExceptionHandler(Throwable.class)
        ResponseEntity<String> any() {
            return ResponseEntity.internalServerError().body("caught");
        }
    }

    @RestController
    @RequestMapping("/shadowed")
    static class Shadowed extends Ways {
    }

    @Order(Ordered.HIGHEST_PRECEDENCE)
    @RestControllerAdvice(assignableTypes = Shadowed.class)
    static class FirstAdvice {
        @ExceptionHandler
        ResponseEntity<String> any(RuntimeException e) {
            return ResponseEntity.internalServerError().body("caught");
        }
    }

    @RestControllerAdvice(assignableTypes = Shadowed.class)
    static class LastAdvice {
        @ExceptionHandler
        ResponseEntity<String> refused(RefusedException e) {
            return ResponseEntity.status(HttpStatus.CONFLICT).body(e.limit().orElseThrow());
        }
    }
}
