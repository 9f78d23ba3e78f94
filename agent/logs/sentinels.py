"""Numbers that a logger writes in place of a missing value."""

from agent.logs.contents import finite_numbers
from agent.logs.table import Columns

# -127 is a DS18B20 that does not answer.
SENTINELS = (-127.0, -200.0, -999.0, -999.9, -6999.0, -7999.0, -9999.0, -32768.0, -99999.0)


def find_sentinels(columns: Columns) -> dict[str, tuple[float, ...]]:
    """A customary sentinel counts as one where no other value comes even halfway to it."""
    values = {name: set(finite_numbers(column)) for name, column in columns.items()}
    least = {name: min(seen - set(SENTINELS), default=0) for name, seen in values.items()}
    found = [s for s in SENTINELS if any(s in values[n] and least[n] > s / 2 for n in values)]
    each = {name: tuple(s for s in found if least[name] > s / 2) for name in values}
    return {name: sentinels for name, sentinels in each.items() if sentinels}
