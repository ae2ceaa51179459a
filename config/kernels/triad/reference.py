def reference(s, a, b):
    return {"c": a + s * b}
