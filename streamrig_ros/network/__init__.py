"""The StreamRig network and its files."""
