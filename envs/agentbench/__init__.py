"""What the AgentBench environments share."""
