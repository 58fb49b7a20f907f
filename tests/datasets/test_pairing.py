import itertools

import pytest

from riemann_sklearn.datasets._pairing import pair_by_name


@pytest.mark.parametrize(
    ("chip", "labels"),
    [
        ("chip{k}.png", "chip{k}_mask.png"),
        ("img_{k:03}.jpg", "GT{k}.png"),
        ("s1/Spain_{k}_S1Hand.tif", "truth/Spain_{k}_LabelHand.tif"),
        ("Tile {row}/images/part_{k}.jpg", "Tile {row}/masks/part_{k}.png"),
        ("r{row}_c{k}.tif", "label_r{row}_c{k}_v2.tif"),
        ("{name}/image.tif", "{name}/labels.gpkg"),
        ("img{k}_20{k}0501.tif", "img{k}.png"),
        ("{name}.tif", "{name}-labels.shp"),
    ],
)
def test_the_order_of_the_labels_does_not_matter(rng, chip, labels):
    names = ["north", "north field", "Évry", "a2", "b", "south_1", "south_10", "x"]
    places = itertools.product([1, 2], [0, 1, 2, 10])
    facts = [
        {"row": row, "k": k + 20 * (row - 1) * ("row" not in chip), "name": name}
        for (row, k), name in zip(places, names, strict=True)
    ]
    chips, expected = ([pattern.format(**one) for one in facts] for pattern in (chip, labels))
    assert pair_by_name(chips, rng.permutation(expected).tolist()) == expected


@pytest.mark.parametrize("labels", [["z.png", "y.png"], ["all.gpkg"] * 2, [None, "a.png"]])
def test_the_order_counts_where_the_names_say_nothing(labels):
    assert pair_by_name(["a.tif", "b.tif"], labels) == labels


def test_a_missing_file_does_not_shift_the_pairs():
    with pytest.raises(ValueError, match=r"c3\.tif would get the labels m4\.png"):
        pair_by_name(["c1.tif", "c2.tif", "c3.tif"], ["m1.png", "m3.png", "m4.png"])
