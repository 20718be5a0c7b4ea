"""Public datasets, each in the layout in which it is published."""
