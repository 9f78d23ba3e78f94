from agent.engine.prediction.cart import *
