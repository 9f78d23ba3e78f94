from agent.engine.prediction.learner import *
