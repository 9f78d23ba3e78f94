from typing import TypeAlias

from agent.engine.detection.divergence import *

EightFloats: TypeAlias = list[float]
