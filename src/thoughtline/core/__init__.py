"""The values, the rules and the Session. No I/O."""
