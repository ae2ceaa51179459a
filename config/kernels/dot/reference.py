def reference(x, y):
    return {"return": x @ y}
