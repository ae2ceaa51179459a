"""The steps that run things: plan, build, check and time."""
