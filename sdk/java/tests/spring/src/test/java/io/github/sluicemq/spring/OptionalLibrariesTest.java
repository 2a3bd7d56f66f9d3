package io.github.sluicemq.spring;

import static java.util.concurrent.TimeUnit.SECONDS;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.nodes.Eventually;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.ConfigurableApplicationContext;

/** The other tests have every library that the starter knows of. These services run in a JVM that has few. */
class OptionalLibrariesTest {
    private static final String REQUIRED = "sluice-[a-z-]+|msgpack-core|slf4j-api|commons-logging|jspecify"
            + "|spring-(core|jcl|beans|context|aop|expression|messaging|boot|boot-autoconfigure)|jakarta.annotation-api"
            + "|micrometer-(commons|observation)";
    private static final String MVC = "|spring-web(mvc)?|tomcat-embed-[a-z]+"
            + "|spring-boot-(tomcat|web-server|webmvc|servlet|http-converter)";

    @ParameterizedTest
    @ValueSource(strings = {REQUIRED, REQUIRED + MVC})
    void aServiceNeedsNoOptionalLibrary(String jars, @TempDir Path directory) throws Exception {
        SharedCluster.quota("lean", "--rate 1/d --per key");
        String classPath = Stream.of(System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> new File(entry).getName().matches("(test-)?classes|(" + jars + ")-\\d.*"))
                .collect(joining(File.pathSeparator));
        Path output = directory.resolve("output");
        Process service = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", classPath, Service.class.getName(),
                "--sluice.servers=" + SharedCluster.get().servers(), "--sluice.guard.timeout=60s",
                "--server.address=127.0.0.1", "--server.port=0")
                .redirectErrorStream(true).redirectOutput(output.toFile()).start();
        try {
            assertThat(service.waitFor(Eventually.PATIENCE.toSeconds(), SECONDS)).isTrue();
            assertThat(Files.readString(output)).contains("admitted, then busy");
        } finally {
            service.destroyForcibly();
        }
    }

    @EnableAutoConfiguration
    static class Service {
        public static void main(String[] arguments) {
            try (ConfigurableApplicationContext context = SpringApplication.run(Service.class, arguments)) {
                Service service = context.getBean(Service.class);
                long key = ProcessHandle.current().pid();
                System.out.println(service.now(key) + ", then " + service.later(key).join());
            }
        }

        @RateLimited(value = "lean", key = "#key")
        public String now(long key) {
            return "admitted";
        }

        @RateLimited(value = "lean", key = "#key", fallback = "busy")
        public CompletableFuture<String> later(long key) {
            return CompletableFuture.completedFuture("admitted");
        }

        CompletableFuture<String> busy() {
            return CompletableFuture.completedFuture("busy");
        }
    }
}
