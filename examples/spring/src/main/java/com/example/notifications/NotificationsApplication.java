package com.example.notifications;

import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;

/**
 * A payment service that tells merchants of their payments through a queue, during a spike, while some merchants are
 * slow and some are failing.
 *
 * <p>Each merchant is a key, so none waits behind another's backlog. Failures move to a second queue with its own few
 * workers, so they never take those of the healthy.
 */
@SpringBootApplication
public class NotificationsApplication {
    public static void main(String[] args) {
        // A real service would run on. This one ends with its spike.
        SpringApplication.run(NotificationsApplication.class, args).close();
    }
}
