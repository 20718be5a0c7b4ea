"""Feature tracks, the rig's pose against a local map, and the adjustment of that map."""
