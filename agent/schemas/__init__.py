"""JSON Schemas of the configurations and the payloads. No command imports this."""
