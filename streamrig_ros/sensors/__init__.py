"""From what cameras and calibration files give, to rigs of decoded images."""
