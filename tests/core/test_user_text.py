import pytest

from rooflab.core.user_text import for_users
from tests.support import c_source, needs, twice


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("a/b c/../../x.c:2: error", "x.c:2: error"),
        ("from {0}/a/b c/../../x.c:1, ({0}/a/../y.py:2)", "from {0}/x.c:1, ({0}/y.py:2)"),
        ("there is no file 'a/../../x.c'.", "there is no file '../x.c'."),
        ("link/../x.c and absent/../x.c", "link/../x.c and absent/../x.c"),
        ("a is right, but ../../x.c is not", "a is right, but ../../x.c is not"),
    ],
)
def test_a_path_is_shortened_only_if_it_still_names_the_same_file(
    tmp_path, monkeypatch, text, shown
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a/b c").mkdir(parents=True)
    (tmp_path / "link").symlink_to("a/b c")
    assert for_users(text.format(tmp_path)) == shown.format(tmp_path)


@needs("gfortran")
def test_messages_and_counts_have_the_names_and_paths_that_the_user_wrote(lab):
    broken = lab.write("../broken.c", c_source("oops"))
    lab.source("twice.f90", FORTRAN)
    variants = {
        "broken": {"source": "../../../broken.c"},
        "misspelt": {"call": "twice(n, x, z)"},
        "called": {"call": "for (int i = 0; i < n; i++) y[i] = 2 * x[i]"},
        "module": {"source": "twice.f90"},
    }
    twice(lab, variants, count=True)
    messages = list(lab.run().message)
    assert f"{broken.resolve()}:" in messages[0] and "/../" not in messages[0]
    assert "_statements" not in messages[1]
    assert {"call (in the YAML)", "maths::twice"} <= set(lab.table(file="functions").function)


FORTRAN = """module maths
contains
subroutine twice(n, x, y)
  integer(8) :: n
  real(8) :: x(n), y(n)
  y = 2 * x
end subroutine
end module
"""
