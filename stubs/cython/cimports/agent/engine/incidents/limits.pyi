from agent.engine.incidents.limits import *
