from agent.engine.incidents.timeline import *
