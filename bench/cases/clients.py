"""`pace run` at 60 fps with 50 clients, one of them stalled, compared with the same daemon with one client.

The clients are distributed over Open Gaze, the WebSocket and the local socket, and run in this process. The
two conditions alternate. Latency runs from a frame's time to its sample's arrival at one local client.
"""

import asyncio
import socket
import time
from collections.abc import AsyncIterable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from json import loads
from typing import Any

import aiohttp
import numpy as np

from bench.daemon_process import run_daemon, write_simulated_video
from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from bench.training import trained_profile
from pace_core.serve.open_gaze.records import FIELDS
from pace_core.simulation import SimulatedUser

CLIENT_COUNT, FPS = 50, 60
# At 45 kB a second, the stalled client's 200 kB of buffers are full for the second half of a round.
ROUND_COUNT, ROUND_S = 2, 10.0
SUBSCRIBE = '{"type":"subscribe"}\n'
RECORD = "".join(f'<SET ID="ENABLE_SEND_{name}" STATE="1" />\r\n' for name in (*FIELDS, "DATA"))


@dataclass
class ClientMeasurement:
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0.0
    min_received_count: int = 0

    @property
    def fps(self) -> float:
        return len(self.latencies) / self.seconds

    def compute_latency_ms(self, percentile: float) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))


def run(options: Options) -> list[Row]:
    round_count, round_s = (1, 0.4) if options.quick else (ROUND_COUNT, ROUND_S)
    video, _ = write_simulated_video(
        options.work, 0.2 if options.quick else 2, SimulatedUser(SCREEN, 1, fps=FPS)
    )
    single, multiple = ClientMeasurement(), ClientMeasurement()
    with run_daemon(video, trained_profile(options), "--open-gaze", "0", "--web", "0") as (_, client):
        next(sample for sample in client.samples() if sample.valid)
        status = client.status()
        for _ in range(round_count):
            for measurement, other_count in ((single, 0), (multiple, CLIENT_COUNT - 1)):
                asyncio.run(_measure_round(status, other_count, round_s, measurement))
    name, peer = f"{CLIENT_COUNT} clients, one stalled", "one client"
    return [
        Row(f"{name}: frame rate", "fps", multiple.fps, peer, single.fps, True),
        Row(
            f"{name}: rate at the slowest reader",
            "fps",
            multiple.min_received_count / multiple.seconds,
            simulated=True,
        ),
        Row(
            f"{name}: median latency",
            "ms",
            multiple.compute_latency_ms(50),
            peer,
            single.compute_latency_ms(50),
            True,
        ),
        Row(
            f"{name}: p99 latency",
            "ms",
            multiple.compute_latency_ms(99),
            peer,
            single.compute_latency_ms(99),
            True,
        ),
    ]


async def _measure_round(
    status: dict[str, Any], other_count: int, seconds: float, measurement: ClientMeasurement
) -> None:
    async with AsyncExitStack() as stack:
        web = await stack.enter_async_context(aiohttp.ClientSession())
        host, port = status["open_gaze"].split(":")

        async def connect_client(transport_index: int) -> AsyncIterable[Any]:
            if transport_index == 2:
                websocket = await stack.enter_async_context(
                    web.ws_connect(status["web"].replace("/?", "/ws?"))
                )
                await websocket.send_str(SUBSCRIBE)
                return websocket
            connection = (
                asyncio.open_connection(host, port)
                if transport_index
                else asyncio.open_unix_connection(status["socket"])
            )
            reader, writer = await connection
            stack.callback(writer.close)
            writer.write((RECORD if transport_index else SUBSCRIBE).encode())
            return reader

        async def count_messages(index: int, messages: AsyncIterable[Any]) -> None:
            async for _ in messages:
                received[index] += 1

        received = [0] * max(0, other_count - 1)
        for index in range(len(received)):
            stack.callback(asyncio.create_task(count_messages(index, await connect_client(index % 3))).cancel)
        if other_count:
            stalled = stack.enter_context(socket.socket())
            stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            stalled.connect((host, int(port)))
            stalled.sendall(RECORD.encode())
        await asyncio.sleep(0.2)  # for the acknowledgements, which are not samples
        start = None
        async for line in await connect_client(0):
            if (message := loads(line))["type"] != "sample":
                continue
            if start is None:
                start, received[:] = message["t"], [0] * len(received)
                continue
            measurement.latencies.append(time.monotonic() - message["t"])
            if message["t"] - start >= seconds:
                measurement.seconds += message["t"] - start
                break
        measurement.min_received_count += min(received, default=0)
