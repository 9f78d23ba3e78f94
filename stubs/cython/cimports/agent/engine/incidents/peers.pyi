from agent.engine.incidents.peers import *
