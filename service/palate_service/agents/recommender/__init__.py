"""The agent that turns the event log into profiles and lists."""
