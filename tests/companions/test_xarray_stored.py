"""Functions of fastpool.xarray that were stored with a release."""

from tests.test_stored import assert_functions_load, since_v2


@since_v2
def test_pickled_functions(version):
    assert_functions_load(version / "xarray_functions.pickle", 2)
