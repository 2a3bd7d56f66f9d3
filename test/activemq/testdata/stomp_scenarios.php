<?php

/**
 * Scenarios for PHP's STOMP extension. Argument: HOST:PORT.
 */

declare(strict_types=1);

const PATIENCE = 30;
const QUIET_MICROSECONDS = 400000;

$connect = function (array $headers = []) use ($argv): Stomp {
    $client = new Stomp("tcp://$argv[1]", '', '', $headers);
    $client->setReadTimeout(PATIENCE);
    return $client;
};

$expect = function (mixed $got, mixed $want): void {
    if ($got !== $want) {
        throw new RuntimeException('got ' . json_encode($got) . '; want ' . json_encode($want));
    }
};

$expectNothing = function (Stomp $client) use ($expect): void {
    $client->setReadTimeout(0, QUIET_MICROSECONDS);
    $expect($client->readFrame(), false);
};

$scenarios = [
    // The extension skips a byte after each NUL, and so loses frames that arrive together with no line feed.
    'a_backlog_is_read_whole' => function (string $name) use ($connect, $expect, $expectNothing): void {
        $client = $connect();
        foreach (range(1, 100) as $n) {
            $expect($client->send("/queue/$name", "job $n", ['receipt' => "r$n"]), true);
        }
        $client->subscribe("/queue/$name", ['ack' => 'client', 'activemq.prefetchSize' => '100']);
        usleep(QUIET_MICROSECONDS);
        foreach (range(1, 100) as $n) {
            $frame = $client->readFrame();
            $expect($frame->body, "job $n");
            $client->ack($frame);
        }
        $expectNothing($client);
    },

    'an_aborted_send_never_arrives' => function (string $name) use ($connect, $expect): void {
        $client = $connect();
        foreach (['abort', 'commit'] as $end) {
            $client->begin('t');
            $client->send("/queue/$name", $end, ['transaction' => 't']);
            $client->$end('t');
        }
        $client->subscribe("/queue/$name");
        $expect($client->readFrame()->body, 'commit');
    },

    'a_durable_subscriber_comes_back' => function (string $name) use ($connect, $expect): void {
        $durable = ['activemq.subscriptionName' => $name];
        $client = $connect(['client-id' => $name]);
        $expect($client->subscribe("/topic/$name", $durable + ['receipt' => 'r']), true);
        unset($client);
        $producer = $connect();
        $expect($producer->send("/topic/$name", 'while away', ['persistent' => 'true', 'receipt' => 'r']), true);
        usleep(QUIET_MICROSECONDS); // ActiveMQ refuses a client id that it has not yet released
        $client = $connect(['client-id' => $name]);
        $client->subscribe("/topic/$name", $durable);
        $expect($client->readFrame()->body, 'while away');
    },

    'a_selector_reads_headers_as_numbers' => function (string $name) use ($connect, $expect): void {
        $client = $connect();
        $client->send("/queue/$name", 'small', ['total' => '2']);
        $client->send("/queue/$name", 'large', ['total' => '10']);
        $client->subscribe("/queue/$name", ['selector' => 'total > 9']);
        $expect($client->readFrame()->body, 'large');
    },
];

foreach ($scenarios as $name => $scenario) {
    try {
        $scenario("php_$name");
        echo "$name\tok\n";
    } catch (Throwable $failure) {
        echo "$name\t", strtr((string) $failure, "\n", ' '), "\n";
    }
}
