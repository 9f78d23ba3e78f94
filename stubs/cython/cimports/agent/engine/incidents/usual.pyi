from agent.engine.incidents.usual import *
