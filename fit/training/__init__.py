"""Trains the models that mcpwarrant reads text with. fit/README.md explains the data and the method."""
