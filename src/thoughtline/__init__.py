"""A reasoning record for AI agents."""
