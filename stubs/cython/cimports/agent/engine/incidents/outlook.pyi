from agent.engine.incidents.outlook import *
