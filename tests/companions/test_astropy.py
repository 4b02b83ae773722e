"""astropy's masks are never dropped."""

import numpy as np
import pytest
import xarray as xr
from astropy import units
from astropy.nddata import CCDData
from astropy.table import MaskedColumn
from astropy.utils.masked import Masked

import fastpool

FLUX = Masked([[1.0, 999]], mask=[[False, True]])
MASKED = {
    "Masked": FLUX,
    "quantity": FLUX * units.Jy,
    "CCDData": CCDData(FLUX.unmasked, mask=FLUX.mask, unit="adu"),
    "list": list(FLUX),
    "DataArray": xr.DataArray(FLUX),
}


@pytest.mark.parametrize("kind", MASKED)
@pytest.mark.parametrize("function", [fastpool.mean_pool, fastpool.std_pool, fastpool.max_pool1d])
def test_masked_input_is_refused_with_the_way_out(function, kind):
    with pytest.raises(TypeError, match="input is masked.*where="):
        function(MASKED[kind], (2,))


def test_a_masked_where_is_refused():
    with pytest.raises(TypeError, match="where is masked"):
        fastpool.mean_pool(FLUX.unmasked, (2,), where=FLUX > 0)


def test_a_masked_column_is_one_of_numpys_masked_arrays():
    result = fastpool.mean_pool(MaskedColumn([1.0, 999, 999, 999], mask=[0, 1, 1, 1]), 2)
    assert isinstance(result, np.ma.MaskedArray)
    assert result.tolist() == [1, None]
