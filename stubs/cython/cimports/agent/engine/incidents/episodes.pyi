from agent.engine.incidents.episodes import *
