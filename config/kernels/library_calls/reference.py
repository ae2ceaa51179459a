def reference(x):
    return {"y": x**3 + x**5}
