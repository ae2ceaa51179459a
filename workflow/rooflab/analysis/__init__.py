"""Pure functions from samples and records to figures that can be published."""
