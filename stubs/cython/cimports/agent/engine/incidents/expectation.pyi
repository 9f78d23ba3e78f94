from agent.engine.incidents.expectation import *
