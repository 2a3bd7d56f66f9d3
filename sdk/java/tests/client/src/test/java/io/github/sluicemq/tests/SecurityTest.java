package io.github.sluicemq.tests;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.github.sluicemq.QuotaRequest;
import io.github.sluicemq.SluiceClient;
import io.github.sluicemq.SluiceException;
import io.github.sluicemq.nodes.Cluster;
import io.github.sluicemq.nodes.Eventually;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.time.Duration;
import java.util.Base64;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadLocalRandom;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Timeout(120)
class SecurityTest {
    private static final String PASSWORD = "p@ss+w/rd";

    @TempDir
    static Path directory;
    private static Cluster cluster;
    private static Cluster misnamed;
    private static Path certificate;

    @BeforeAll
    static void startNodes() throws Exception {
        cluster = Cluster.plan(1);
        Path store = directory.resolve("store.p12");
        Process keytool = new ProcessBuilder(Path.of(System.getProperty("java.home"), "bin", "keytool").toString(),
                "-genkeypair", "-keyalg", "EC", "-alias", "node", "-dname", "CN=node", "-storepass", "secret",
                "-ext", "san=ip:" + cluster.servers(), "-keystore", store.toString()).start();
        assertThat(keytool.waitFor()).isZero();
        KeyStore keys = KeyStore.getInstance(store.toFile(), "secret".toCharArray());
        Path key = pem("PRIVATE KEY", keys.getKey("node", "secret".toCharArray()).getEncoded());
        certificate = pem("CERTIFICATE", keys.getCertificate("node").getEncoded());
        String[] flags = {"--tls-cert", certificate.toString(), "--tls-key", key.toString(),
            "--admin-password-file", Files.writeString(directory.resolve("password"), PASSWORD).toString()};

        misnamed = Cluster.plan(1, flags);
        misnamed.node(0).start();
        cluster.node(0).addFlags(flags);
        cluster.start();
    }

    private static Path pem(String type, byte[] der) throws IOException {
        return Files.writeString(Files.createTempFile(directory, null, ".pem"),
                "-----BEGIN %1$s-----\n%2$s\n-----END %1$s-----\n".formatted(type,
                        Base64.getMimeEncoder().encodeToString(der)));
    }

    @AfterAll
    static void stopNodes() {
        cluster.close();
        misnamed.close();
    }

    @Test
    void aLoginInTheUrlIsPercentDecoded() {
        String url = "sluices://admin:p%40ss+w%2Frd@" + cluster.servers();
        try (SluiceClient client = SluiceClient.builder(url).tlsCa(certificate).connect()) {
            byte[] large = new byte[1 << 20];
            ThreadLocalRandom.current().nextBytes(large);
            client.publish("secret", large);
            assertThat(Shared.take(client, "secret", 1).get(0).body()).isEqualTo(large);
        }
    }

    @Test
    void aWrongPasswordIsRefusedAndNotRepeated() {
        SluiceClient.Builder builder = SluiceClient.builder(cluster.servers()).tlsCa(certificate);
        assertThatThrownBy(builder.credentials("admin", "hunter2")::connect)
                .isInstanceOf(SluiceException.Unauthenticated.class).hasMessageNotContaining("hunter2");
        builder.credentials("admin", PASSWORD).connect().close();
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ann | PUT    | {"password": "another-secret"}
            bob | DELETE | ''
            """)
    void aLoginThatEndsWhileConnectedFailsCallsAtOnce(String user, String method, String body) throws Exception {
        SluiceClient.Builder builder = SluiceClient.builder(cluster.servers()).tlsCa(certificate);
        BlockingQueue<SluiceException> errors = new LinkedBlockingQueue<>();
        try (SluiceClient admin = builder.credentials("admin", PASSWORD).connect()) {
            String path = "/v1/users/" + user;
            assertThat(admin.request("PUT", path, "{\"password\": \"first-secret\"}".getBytes(UTF_8)).isSuccessful())
                    .isTrue();
            try (SluiceClient client = builder.credentials(user, "first-secret").giveUpAfter(Duration.ofDays(1))
                    .onError(errors::add).connect()) {
                assertThat(admin.request(method, path, body.getBytes(UTF_8)).isSuccessful()).isTrue();
                assertThat(errors.take()).isInstanceOf(SluiceException.Unauthenticated.class);
                assertThatThrownBy(() -> client.publish("q", "")).isInstanceOf(SluiceException.Unauthenticated.class);
                assertThatThrownBy(() -> NoOutageTest.lenient(client, Duration.ofDays(1)).enter(QuotaRequest.of("api")))
                        .isInstanceOf(SluiceException.Unauthenticated.class);
            }
        }
    }

    @Test
    void plainTextToATlsPortIsNamed() {
        NoOutageTest.assertMisconfigured(SluiceClient.builder(cluster.servers()), "use a sluices:// URL");
    }

    @Test
    void anUnknownIssuerIsRefused() {
        NoOutageTest.assertMisconfigured(SluiceClient.builder("sluices://" + cluster.servers()), "trust its issuer");
    }

    @Test
    void aTrustedCertificateForAnotherHostIsRefused() {
        try (SluiceClient client = SluiceClient.builder(misnamed.servers()).tlsCa(certificate).start()) {
            Eventually.until("the name is found wrong", () -> client.status().failure().orElseThrow().getMessage()
                    .contains("No subject alternative names matching IP address " + misnamed.servers()));
        }
    }

    @Test
    void aFileWithNoCertificateIsRefused() throws IOException {
        Path empty = Files.createFile(directory.resolve("empty.pem"));
        assertThatIllegalArgumentException().isThrownBy(() -> SluiceClient.builder(cluster.servers()).tlsCa(empty))
                .withMessageContaining("empty.pem");
    }
}
