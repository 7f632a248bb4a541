"""What the graders use too. The harness sends them its own copy, which no agent can change."""
