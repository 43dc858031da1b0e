"""The table door and the model file."""
