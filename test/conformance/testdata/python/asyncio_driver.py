"""The driver of the Python client for asyncio."""

import asyncio
import itertools
import sys

import sluicemq
from protocol import Command, made

MAX_LINE = 64 << 20

lanes = {}
tasks = set()


def spawn(coroutine):
    task = asyncio.create_task(coroutine)
    tasks.add(task)
    task.add_done_callback(tasks.discard)


async def run(command, message=None):
    try:
        with command.trace():
            command.answer(await perform(command, message))
    except Exception as error:  # noqa: BLE001 - The scenario judges every error.
        command.fail(error)


async def perform(command, message):
    client = made.get(command.text("client"))
    match command.verb:
        case "connect":
            made[command.id] = await sluicemq.aio.connect(command.text("servers"), **command.connect_options())
            lanes[command.id] = asyncio.Queue()
            spawn(serve(lanes[command.id]))
        case "close":
            lanes[command.text("client")].put_nowait(None)
            await client.close()
        case "publish":
            return {"id": (await client.publish(*command.messages()[0], **command.publish_options())).id}
        case "send":
            (name, body), options = command.messages()[0], command.publish_options()
            for _ in range(command.number("count", 1)):
                confirm = await client.publish_async(name, body, **options)
            return confirm
        case "commit":
            async with client.transaction() as transaction:
                for name, body in command.messages():
                    transaction.publish(name, body)
                if "ack" in command:
                    transaction.ack(message)
        case "consume":
            await consume(client, command)
        case "stop":
            command.find("consumer").stop()
        case "acquire":
            return {"remaining": (await client.acquire(**command.demand())).remaining}
        case "hold":
            command.keep_permit(await client.hold(**command.demand(), reserve="reserve" in command))
        case "release":
            command.find("permit").release("failed" if "failed" in command else "ok")
        case "settle":
            await command.find("permit").settle(command.number("used", 0))
        case verb:
            raise NotImplementedError(verb)
    return None


async def serve(lane):
    while command := await lane.get():
        await run(command)


async def consume(client, command):
    started, skip = itertools.count(1), command.number("skip", 0)

    async def handle(message):
        if (number := next(started)) <= skip:
            return
        name = f"{command.id}.{number}"
        lane = lanes[name] = asyncio.Queue()
        command.announce(name, message)
        while (inner := await lane.get()).verb != "return":
            await run(inner, message)
        inner.end_handler(message)

    consumer = client.start_consumer(command.text("queue"), handle, concurrency=command.number("concurrency", 1))
    made[command.id] = consumer
    await consumer.wait()


async def main():
    lines = asyncio.StreamReader(limit=MAX_LINE)
    await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(lines), sys.stdin)
    async for line in lines:
        command = Command(line.decode())
        if "on" in command:
            lanes[command.text("on")].put_nowait(command)
        else:
            spawn(run(command))


asyncio.run(main())
