from agent.engine.incidents.fields import *
