"""Serial ports to MQTT, and alarms back. It loads neither numpy nor the engine."""
