def reference(A, B):
    return {"C": A @ B}
