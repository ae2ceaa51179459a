def reference(a, x, y):
    return {"y": y + a * x}
