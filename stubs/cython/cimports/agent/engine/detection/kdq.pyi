from agent.engine.detection.kdq import *
