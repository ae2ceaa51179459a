def reference(s, a):
    return {"b": s * a}
