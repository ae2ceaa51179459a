def reference(x):
    """The echo is far below the last digit of any value."""
    return {"y": x}
