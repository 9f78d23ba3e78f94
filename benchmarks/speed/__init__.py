"""What the agent costs, beside its peers in the same run. docs/speed.md has the method."""
