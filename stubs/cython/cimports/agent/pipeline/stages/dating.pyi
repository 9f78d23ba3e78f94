from agent.pipeline.stages.dating import *
