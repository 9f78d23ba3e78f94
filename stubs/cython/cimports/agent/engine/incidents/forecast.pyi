from agent.engine.incidents.forecast import *
