"""A lab in winter, minute by minute: working days, cool nights, and a boiler that fails."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

MINUTES_A_DAY = 24 * 60

START = datetime(2026, 1, 12, tzinfo=UTC)
FAILURE = START + timedelta(days=4, hours=22)
END = START + timedelta(days=5, hours=7)

DAY_SETPOINT, NIGHT_SETPOINT, OUTDOORS = 21.0, 18.0, 2.0
# The minutes in which each closes about two thirds of the gap to where it is heading.
RADIATORS, WALLS, VENTILATION = 15, 360, 15


@dataclass(frozen=True)
class Conditions:
    time: datetime
    temperature: float
    light: float
    co2: float
    room: str


def simulate(seed: int = 0) -> Iterator[Conditions]:
    """Yield one reading a minute, from START to END."""
    chance = random.Random(seed)
    temperature, co2, people = NIGHT_SETPOINT, 420.0, 0
    for minute in range((END - START) // timedelta(minutes=1)):
        time = START + timedelta(minutes=minute)
        if minute % MINUTES_A_DAY == 0:
            opens, closes = chance.gauss(8, 0.25), chance.gauss(18, 0.25)
        is_open = opens <= minute % MINUTES_A_DAY / 60 < closes
        if not is_open:
            people = 0
        elif chance.random() < 0.2:
            people = sum(chance.random() < 0.5 for _ in range(4))

        if time < FAILURE:
            temperature += ((DAY_SETPOINT if is_open else NIGHT_SETPOINT) - temperature) / RADIATORS
        else:
            temperature += (OUTDOORS - temperature) / WALLS
        co2 += (420 + 150 * people - co2) / VENTILATION

        yield Conditions(
            time,
            temperature=round(chance.gauss(temperature, 0.15), 2),
            light=round(max(0.0, chance.gauss(450, 20) if is_open else chance.gauss(4, 1)), 1),
            co2=round(chance.gauss(co2, 12)),
            room="occupied" if people else "empty",
        )
