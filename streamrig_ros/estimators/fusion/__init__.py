"""Joins vision, which is precise but may lack a scale or fail, with a coarse prior that has metres and goes on."""
