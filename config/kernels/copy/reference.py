def reference(a):
    return {"b": a}
