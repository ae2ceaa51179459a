def reference(x):
    return {"y": x**2 + x[::-1] ** 2}
