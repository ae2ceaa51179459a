def reference(M, points):
    return {"blend": M.sum(axis=0) @ points}
