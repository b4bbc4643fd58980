"""Follows the decisions topic with nothing of Sightgate's but its .proto file.

pip install aiokafka grpcio-tools
python -m grpc_tools.protoc -Iproto/sightgate/v1 --python_out=examples events.proto
python examples/subscriber.py HOST:PORT decisions
"""

import asyncio
import sys
import time

import events_pb2 as events
from aiokafka import AIOKafkaConsumer


async def follow(servers: str, topic: str) -> None:
    highest: dict[str, int] = {}  # a real subscriber keeps this with its own data
    async with AIOKafkaConsumer(topic, bootstrap_servers=servers, auto_offset_reset="earliest") as consumer:
        async for record in consumer:
            decision = events.Decision.FromString(record.value)
            if decision.revision <= highest.get(decision.inspection, 0):
                continue  # a repeat, or overtaken by a later revision
            highest[decision.inspection] = decision.revision
            in_time = time.time() <= decision.deadline.ToMilliseconds() / 1000
            opens = decision.outcome == events.OUTCOME_PASS and decision.drives_gate and in_time
            outcome = {events.OUTCOME_PASS: "pass", events.OUTCOME_REJECT: "reject"}.get(decision.outcome, "review")
            print(decision.line, decision.part, outcome, "gate:open" if opens else "gate:shut", flush=True)


asyncio.run(follow(*sys.argv[1:]))
