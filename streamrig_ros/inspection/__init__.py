"""What `streamrig check` finds out about a calibration or a recording."""
