"""Figures and pages. They show what `analysis` found, and compute nothing new."""
