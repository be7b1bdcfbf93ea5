from tests.facade import upstream


def test_a_tenth_of_scikit_learns_own_tests_pass():
    assert upstream.main("--one-in=10") == 0
