"""What the gate runs in a sandbox, as the agent."""
