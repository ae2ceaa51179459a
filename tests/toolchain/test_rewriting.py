from rooflab.toolchain.rewriting import DYNAMIC_SCHEDULE, RESTRICT, rewritten


def test_only_the_user_s_definitions_are_rewritten():
    system = '# 1 "/usr/include/a.h" 1 3 4\nvoid g(int *p) {}\n'
    own = """# 1 "k.c"
void f(int n, const double *x, double A[n][n], double *restrict y) { if (n * n) { n = 0; } }
#pragma omp parallel for schedule(static, 4) private(n)
"""
    text = rewritten(system + own, [RESTRICT, DYNAMIC_SCHEDULE], is_cpp=False)
    assert text.startswith(system)
    assert "* __restrict x, double A[__restrict n][n], double *restrict y) { if (n * n) {" in text
    assert text.endswith("parallel for  private(n) schedule(dynamic)\n")
    assert "double (*__restrict A)[n]" in rewritten(own, [RESTRICT], is_cpp=True)
