"""Training a model for a rig."""
