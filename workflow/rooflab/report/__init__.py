"""Figures and pages. They show what `analysis` found, and work nothing out."""
