"""How quiet, how quick and how sure of what recurs the alarms are."""
