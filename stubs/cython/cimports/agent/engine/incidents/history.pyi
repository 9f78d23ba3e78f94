from agent.engine.incidents.history import *
