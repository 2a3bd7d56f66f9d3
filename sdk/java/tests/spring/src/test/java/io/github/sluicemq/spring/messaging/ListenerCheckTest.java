package io.github.sluicemq.spring.messaging;

import static io.github.sluicemq.spring.messaging.ListenerLifecycleTest.RUNNER;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.springframework.messaging.Message;
import org.springframework.messaging.MessageHeaders;
import org.springframework.messaging.converter.GenericMessageConverter;
import org.springframework.messaging.converter.MessageConverter;
import org.springframework.messaging.handler.annotation.Header;
import org.springframework.messaging.handler.annotation.Payload;
import org.springframework.messaging.handler.annotation.SendTo;
import org.springframework.scheduling.annotation.Async;
import org.springframework.validation.annotation.Validated;
import reactor.core.publisher.Flux;

@Timeout(120)
class ListenerCheckTest {
    static Stream<Arguments> wrongMethods() {
        return Stream.of(
                arguments("returns Flux, which would be lost", new Object() {
                    @SluiceListener("q")
                    Flux<String> on() {
                        return Flux.empty();
                    }
                }),
                arguments("private, static or final", new Object() {
                    @SluiceListener("q")
                    private void on() {
                    }
                }),
                arguments("acked before the work is done", new Object() {
                    @Async
                    @SluiceListener("q")
                    void on() {
                    }
                }),
                arguments("@SendTo is not supported", new Object() {
                    @SendTo("replies")
                    @SluiceListener("q")
                    void on() {
                    }
                }),
                arguments("parameter 2 (String) is a second payload", new Object() {
                    @SluiceListener("q")
                    void on(String body, String key) {
                    }
                }),
                arguments("add spring-boot-starter-json", new Object() {
                    @SluiceListener("q")
                    void on(Shop.Order order) {
                    }
                }),
                arguments("take a Delivery", new Object() {
                    @SluiceListener("q")
                    void on(io.github.sluicemq.Message message) {
                    }
                }),
                arguments("names no type of payload", new Object() {
                    @SluiceListener("q")
                    void on(Object anything) {
                    }
                }),
                arguments("there is no validator", new Object() {
                    @SluiceListener("q")
                    void on(@Validated String body) {
                    }
                }),
                arguments("an expression in @Payload", new Object() {
                    @SluiceListener("q")
                    void on(@Payload("name") String name) {
                    }
                }),
                arguments("cannot be made from a header's text", new Object() {
                    @SluiceListener("q")
                    void on(@Header Runnable task) {
                    }
                }),
                arguments("is primitive and its header is optional", new Object() {
                    @SluiceListener("q")
                    void on(@Header(required = false) int count) {
                    }
                }),
                arguments("only a topic has durable subscriptions", new Object() {
                    @SluiceListener(value = "q", durable = "archive")
                    void on() {
                    }
                }));
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource
    void wrongMethods(String explanation, Object bean) {
        RUNNER.withBean("wrong", Object.class, () -> bean).run(context -> assertThat(context).getFailure()
                .hasMessageContaining("wrong.on").hasMessageContaining(explanation));
    }

    static class Configured {
        @SluiceListener(value = "${queue}", topic = "${topic:}", concurrency = "${concurrency:1}",
                prefetch = "${prefetch:}")
        void on() {
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            queue=                             | name either a queue or a topic
            topic=news                         | name either a queue or a topic
            queue=${missing}                   | Could not resolve placeholder
            queue=no..name                     | no..name) cannot work
            concurrency=many                   | is no concurrency
            concurrency=9-3                    | the lower first
            concurrency=0                      | use 1 or more
            prefetch=-1                        | is no prefetch
            sluice.listener.shutdown-grace=-1s | is negative
            sluice.listener.retry-interval=0   | is too short
            sluice.listener.concurrency=5      | were left unbound
            sluice.template.timeout=0          | is too short
            """)
    void wrongSettings(String property, String explanation) {
        RUNNER.withBean(Configured.class).withPropertyValues("queue=checked", "sluice.startup-wait=60s", property)
                .run(context -> assertThat(context).getFailure().hasStackTraceContaining(explanation));
    }

    @Test
    void aConverterOfTheServicesOwnTakesThePlaceOfJson() {
        Inbox inbox = new Inbox();
        UUID id = UUID.randomUUID();
        MessageConverter asText = new GenericMessageConverter() {
            @Override
            public Object fromMessage(Message<?> message, Class<?> type) {
                return UUID.fromString(new String((byte[]) message.getPayload(), UTF_8));
            }

            @Override
            public Message<?> toMessage(Object payload, MessageHeaders headers) {
                return super.toMessage(payload.toString(), headers);
            }
        };
        RUNNER.withBean("sluiceMessageConverter", MessageConverter.class, () -> asText)
                .withBean("own", Object.class, () -> new Object() {
                    @SluiceListener("converted")
                    void on(UUID received) {
                        inbox.add("ids", received);
                    }
                }).run(context -> {
                    context.getBean(SluiceTemplate.class).send("converted", id);
                    assertThat(inbox.next("ids")).isEqualTo(id);
                });
    }
}
