import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from riemann_sklearn.plotting import plot_scene


@pytest.mark.parametrize("m", [None, 2, 3, 4])
def test_lazy_data_arrays_leave_their_gaps_blank(m):
    values = np.array([[np.nan, 1, 9]])
    scene = xr.DataArray(values if m is None else values[..., None, None] * np.eye(m)).chunk()
    labels = xr.DataArray([[0, 4, 7]], attrs={"_FillValue": 0}).chunk()
    picture, classes = (ax.images[0].get_array() for ax in plot_scene(scene, labels))
    assert_array_equal(picture[0], [[0, 0, 0, 0], [0, 0, 0, 1], [1, 1, 1, 1]])
    assert classes.tolist() == [[None, 0, 1]]
    plt.close()


def test_a_cloud_on_one_date_leaves_no_blank(rng):
    series = xr.DataArray(rng.random((3, 6, 7, 4)), dims=("time", "y", "x", "band"))
    series[0, :3] = series[:, 5, 6] = np.nan
    opacity = plot_scene(series, np.ones((6, 7), int))[0].images[0].get_array()[..., 3]
    assert np.argwhere(opacity == 0).tolist() == [[5, 6]]
