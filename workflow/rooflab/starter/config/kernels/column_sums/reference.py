def reference(A):
    return {"sums": A.sum(axis=0)}
