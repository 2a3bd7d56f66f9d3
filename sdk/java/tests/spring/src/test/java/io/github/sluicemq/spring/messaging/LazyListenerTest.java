package io.github.sluicemq.spring.messaging;

import static io.github.sluicemq.spring.messaging.ListenerLifecycleTest.RUNNER;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.sluicemq.Message;
import io.github.sluicemq.nodes.Eventually;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.ExtendWith;
import org.springframework.boot.LazyInitializationBeanFactoryPostProcessor;
import org.springframework.boot.test.system.CapturedOutput;
import org.springframework.boot.test.system.OutputCaptureExtension;
import org.springframework.context.annotation.Bean;

@Timeout(120)
@ExtendWith(OutputCaptureExtension.class)
class LazyListenerTest {
    interface Mailer {
    }

    record Listening(Inbox inbox) implements Mailer {
        @SluiceListener(topic = "lazy.news")
        void on(String text) {
            inbox.add("news", text);
        }
    }

    static final class Costly implements Mailer {
        Costly() {
            throw new AssertionError("a bean with no listener stays lazy");
        }
    }

    static class Beans {
        @Bean
        Mailer constructed(Inbox inbox) {
            return new Listening(inbox);
        }

        @Bean
        Object built(Inbox inbox) {
            return build(inbox);
        }

        @Bean
        Mailer opaque(Inbox inbox) {
            return hide(inbox);
        }

        @Bean
        Mailer costly() {
            return new Costly();
        }

        private static Listening build(Inbox inbox) {
            return new Listening(inbox);
        }

        private static Mailer hide(Inbox inbox) {
            return build(inbox);
        }
    }

    @Test
    void aListenerBehindItsDeclaredTypeStartsOrIsWarnedOf(CapturedOutput log) {
        Inbox inbox = new Inbox();
        RUNNER.withInitializer(context ->
                        context.addBeanFactoryPostProcessor(new LazyInitializationBeanFactoryPostProcessor()))
                .withBean(Inbox.class, () -> inbox).withUserConfiguration(Beans.class)
                .withPropertyValues("sluice.startup-wait=60s").run(context -> {
                    SluiceListeners listeners = context.getBean(SluiceListeners.class);
                    assertThat(listeners.statuses()).extracting(ListenerStatus::name)
                            .containsExactlyInAnyOrder("constructed.on(lazy.news)", "built.on(lazy.news)");
                    assertThat(log).contains("The lazy beans [opaque] do not show their classes");

                    context.getBean("opaque");
                    Eventually.until("all run", () -> listeners.statuses().stream()
                            .allMatch(status -> status.state() == ListenerStatus.State.RUNNING));
                    assertThat(listeners.statuses()).hasSize(3);
                    context.getBean(SluiceTemplate.class).send(Message.toTopic("lazy.news"), "hello");
                    for (int i = 0; i < 3; i++) {
                        assertThat(inbox.next("news")).isEqualTo("hello");
                    }
                });
    }
}
