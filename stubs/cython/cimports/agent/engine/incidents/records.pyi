from agent.engine.incidents.records import *
