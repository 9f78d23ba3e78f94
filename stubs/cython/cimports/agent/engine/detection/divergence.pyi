from agent.engine.detection.divergence import *
