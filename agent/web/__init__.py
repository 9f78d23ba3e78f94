"""The live page. It is a process of its own, and knows the agent only over MQTT."""
