"""The sizes of a detector's parts, all of which follow from its settings."""

from dataclasses import dataclass

from agent.engine.arrays import Array
from agent.engine.detection.views import Views, one_view, several_views
from agent.engine.settings import Settings

# A window is compared about this many times as it slides its own length.
BLOCKS = 64
# Short windows find large changes sooner. These are their shares of the whole window.
SHARES = (1 / 32, 1 / 21, 1 / 16, 1 / 11, 1 / 8, 1 / 6, 1 / 4, 1 / 2, 1)
SHORTEST_WINDOW = 16
# A young concept takes in this many windows and then freezes, so that creep ends in an alarm.
YOUTH = 8
# The readings in a signature, and the values in it: 64 models of four features fit in 16 MiB.
SIGNATURE_READINGS, SIGNATURE_VALUES = 768, 48_000
LONG_RUN_READINGS = 256


@dataclass(frozen=True)
class Layout:
    columns: int
    views: Views
    block: int  # readings from one comparison to the next
    lengths: list[int]  # of the sliding windows, in blocks
    signature: int  # readings kept for each concept
    pool: int

    @property
    def window(self) -> int:
        return self.block * self.lengths[-1]

    @property
    def half(self) -> int:
        return self.block * (self.lengths[-1] // 2)

    @property
    def nbytes(self) -> int:
        readings = self.window + self.block + self.pool * self.signature + LONG_RUN_READINGS
        per_cell = 2 * (self.lengths[-1] + 1) + 40  # the monitor's totals, and the kdq-trees
        statistics = (200 + 24 * self.pool) * self.columns + 160 * len(self.views)
        return 4 * self.columns * readings + per_cell * self.views.cells + statistics


def lay_out(settings: Settings, is_nominal: Array) -> Layout:
    columns, window = len(is_nominal), settings.window
    room = max(32, SIGNATURE_VALUES // columns)
    if settings.method == "ecd-paper":
        return Layout(columns, one_view(columns), 1, [window], min(window, room), settings.pool)
    block = max(2, window // BLOCKS)
    blocks = window // block // 2 * 2
    lengths = {round(blocks * share) for share in SHARES if window * share >= SHORTEST_WINDOW}
    signature = min(SIGNATURE_READINGS, YOUTH * window, room)
    return Layout(
        columns, several_views(is_nominal), block, sorted(lengths), signature, settings.pool
    )
