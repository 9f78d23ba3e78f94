from agent.engine.prediction.bayes import *
