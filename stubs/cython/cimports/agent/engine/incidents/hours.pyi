from agent.engine.incidents.hours import *
