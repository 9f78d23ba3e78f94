"""An MQTT broker inside this process, which only this machine can reach."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from agent.errors import InputError

HOST = "127.0.0.1"


@contextmanager
def embedded_broker() -> Iterator[int]:
    """Run amqtt in a thread for the length of the block, and give its port."""
    try:
        from amqtt.broker import Broker  # type: ignore[import-untyped]
    except ImportError:
        raise InputError(
            'the demo needs its embedded broker. Run "make demo", or pip install "amqtt>=0.12".'
        ) from None
    logging.getLogger("amqtt").setLevel(logging.CRITICAL)
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port: int = probe.getsockname()[1]
    config = {
        "listeners": {"default": {"type": "tcp", "bind": f"{HOST}:{port}"}},
        "plugins": {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}},
    }
    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        broker = Broker(config, loop)
        runner.run(broker.start())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield port
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            runner.run(broker.shutdown())
