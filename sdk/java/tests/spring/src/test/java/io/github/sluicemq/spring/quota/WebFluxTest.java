package io.github.sluicemq.spring.quota;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.springframework.boot.WebApplicationType;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.util.ClassUtils;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.RestController;
import reactor.core.scheduler.Schedulers;

class WebFluxTest extends WebContract {
    private static final String BOOT_3_NETTY = "org.springframework.boot.web.embedded.netty";
    private static final String BOOT_4_NETTY = "org.springframework.boot.reactor.netty";

    /** Boot would choose Tomcat, which is here for MVC and has no event loop. */
    @Override
    SpringApplicationBuilder configure(SpringApplicationBuilder builder) {
        String factory = ".NettyReactiveWebServerFactory";
        Class<?> netty = ClassUtils.resolveClassName(
                (ClassUtils.isPresent(BOOT_4_NETTY + factory, null) ? BOOT_4_NETTY : BOOT_3_NETTY) + factory, null);
        return builder.web(WebApplicationType.REACTIVE).sources(Unlimited.class)
                .initializers(context -> ((GenericApplicationContext) context).registerBean(netty));
    }

    @Test
    void otherHandlersStayOnTheEventLoop() {
        assertThat(http.get("/unlimited").body()).isEqualTo("true");
    }

    @RestController
    static class Unlimited {
        @GetMapping("/unlimited")
        String isOnEventLoop() {
            return String.valueOf(Schedulers.isInNonBlockingThread());
        }
    }
}
