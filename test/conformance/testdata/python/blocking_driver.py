"""The driver of the blocking Python client."""

import itertools
import queue
import sys
import threading

import sluicemq
from protocol import Command, made

lanes = {}


def spawn(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def run(command, message=None):
    try:
        with command.trace():
            command.answer(perform(command, message))
    except Exception as error:  # noqa: BLE001 - The scenario judges every error.
        command.fail(error)


def perform(command, message):
    client = made.get(command.text("client"))
    match command.verb:
        case "connect":
            made[command.id] = sluicemq.connect(command.text("servers"), **command.connect_options())
            lanes[command.id] = queue.SimpleQueue()
            spawn(serve, lanes[command.id])
        case "close":
            lanes[command.text("client")].put(None)
            client.close()
        case "publish":
            return {"id": client.publish(*command.messages()[0], **command.publish_options()).id}
        case "send":
            (name, body), options = command.messages()[0], command.publish_options()
            for _ in range(command.number("count", 1)):
                confirm = client.publish_async(name, body, **options)
            return confirm
        case "commit":
            with client.transaction() as transaction:
                for name, body in command.messages():
                    transaction.publish(name, body)
                if "ack" in command:
                    transaction.ack(message)
        case "consume":
            consume(client, command)
        case "stop":
            command.find("consumer").stop()
        case "acquire":
            return {"remaining": client.acquire(**command.demand()).remaining}
        case "hold":
            command.keep_permit(client.hold(**command.demand(), reserve="reserve" in command))
        case "release":
            command.find("permit").release("failed" if "failed" in command else "ok")
        case "settle":
            command.find("permit").settle(command.number("used", 0))
        case verb:
            raise NotImplementedError(verb)
    return None


def serve(lane):
    while command := lane.get():
        run(command)


def consume(client, command):
    started, skip, registered = itertools.count(1), command.number("skip", 0), threading.Event()

    def handle(message):
        if (number := next(started)) <= skip:
            return
        name = f"{command.id}.{number}"
        lane = lanes[name] = queue.SimpleQueue()
        registered.wait()
        command.announce(name, message)
        while (inner := lane.get()).verb != "return":
            run(inner, message)
        inner.end_handler(message)

    consumer = client.start_consumer(command.text("queue"), handle, concurrency=command.number("concurrency", 1))
    made[command.id] = consumer
    registered.set()
    consumer.wait()


for line in sys.stdin:
    command = Command(line)
    if "on" in command:
        lanes[command.text("on")].put(command)
    else:
        spawn(run, command)
