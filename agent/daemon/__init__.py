"""The live agent: an MQTT link, and one loop that does all the work."""
