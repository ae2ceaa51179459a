def reference(u):
    inner = slice(1, -1)
    v = -6 * u[inner, inner, inner]
    for side in (slice(None, -2), slice(2, None)):
        v += u[side, inner, inner]
        v += u[inner, side, inner]
        v += u[inner, inner, side]
    return {"v": v}
