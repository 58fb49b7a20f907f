import numpy as np
import pytest
from numpy.testing import assert_array_equal

from riemann_sklearn.datasets import disjoint_splits, load_textures, sample_textures
from tests.datasets.test_textures import blank_folder, save


def classes(source, **options):
    textures = load_textures(source, None, **options)
    return dict(zip(textures.filenames, textures.target_names[textures.target], strict=True))


@pytest.mark.parametrize("form", ["{}_{}.jpg", "{}{:03}.png", "{} ({}).png", "{}.{}.png"])
def test_numbered_names_are_classes(tmp_path, form):
    expected = {form.format(name, i): name for name in ("in_scale", "pit") for i in range(8, 13)}
    blank_folder(tmp_path, expected)
    assert classes(tmp_path) == expected
    assert len(set(classes(tmp_path, pattern="(.*)").values())) == 10


def test_many_files_are_not_silently_a_class_each(tmp_path):
    blank_folder(tmp_path, [f"D{i}.png" for i in range(21)])
    with pytest.warns(UserWarning, match="Each of the 21 images .* pattern"):
        assert len(set(classes(tmp_path).values())) == 21


def test_a_pattern_finds_classes_and_specimens(tmp_path):
    blank_folder(tmp_path, [f"{c}-{s}-p{i}.png" for c in "xy" for s in "ab" for i in (1, 2)])
    textures = load_textures(tmp_path, None, pattern=r"(\w)-(\w)-.*")
    assert textures.specimens.tolist() == list("aabbaabb")
    for train, test in disjoint_splits(textures):
        assert not set(textures.specimens[train]) & set(textures.specimens[test])
    for pattern, message in (".*", "no class in x-a-p1"), ("(x).*", "y-a-p1"), ("(", "no regular"):
        with pytest.raises(ValueError, match=message):
            load_textures(tmp_path, None, pattern=pattern)


def test_files_and_folders_are_excluded_before_the_layout_is_judged(tmp_path):
    names = ["a/1.png", "a/1_mask.png", "b/1.png", "b/old/2.png", "c/1_mask.png", "cover.png"]
    blank_folder(tmp_path, names)
    found = classes(tmp_path, exclude=["*_mask.png", "old/", "cover.*"])
    assert found == {"a/1.png": "a", "b/1.png": "b"}


@pytest.mark.parametrize(
    "text",
    [
        "file,class,specimen\nx/1.png,NA,s\n2.png,007,\n",
        '\ufeffNote;Specimen; Class;FILE\r\n"a;b";s;NA;x\\1.png\r\n;;;\r\n;;007 ;2.png',
        "file\tclass\tspecimen\nx/1.png\tNA\ts\n\n2.png\t007\n",
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    blank_folder(tmp_path, ["x/1.png", "2.png", "unlisted.png"])
    (table := tmp_path / "labels.csv").write_bytes(text.encode())
    assert classes(table) == {"x/1.png": "NA", "2.png": "007"}
    assert load_textures(table, None).specimens.tolist() == ["2.png", "s"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "must name the columns"),
        (b"1.png,a\n", "must name the columns"),
        (b"file,class\n", "lists no images"),
        (b"file,class\n1.png,\n", "Row 2 .* lacks"),
        (b"file,class\n1.png,a,b\n", "Row 2 .* too many"),
        (b"file,class\n1.png,a\n./1.png,b\n", "Row 3 .* again"),
        (b"file,class\n1.png,wool\n2.png,Wool.\n", "Row 3 .* spells"),
        (b"file,class\n1.png,\xe9\n", "UTF-8"),
        (b"file,class\n2.png,a\n", "2.png is not a file"),
    ],
)
def test_bad_tables(tmp_path, content, message):
    blank_folder(tmp_path, ["1.png"])
    (table := tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        load_textures(table, None)


def test_small_images_are_used_whole(tmp_path, rng):
    shapes = {"a/1": (200, 200), "a/2": (90, 280), "b/1": (200, 200), "b/2": (150, 150)}
    for name, shape in shapes.items():
        save(tmp_path / f"{name}.png", rng.integers(0, 256, shape, np.uint8))
    assert [image.shape[:2] for image in sample_textures(tmp_path).images] == [*shapes.values()]
    save(tmp_path / "b/3.png", rng.integers(0, 256, (301, 200), np.uint8))
    assert sample_textures(tmp_path).patch_size == 128


@pytest.mark.parametrize("shape", [(33, 65), (300, 129), (17, 16)])
def test_the_halves_of_an_only_image_share_no_pixel(tmp_path, rng, shape):
    images = rng.integers(0, 256, (2, *shape), np.uint8)
    for name, image in zip("ab", images, strict=True):
        save(tmp_path / f"{name}.png", image)
    textures = sample_textures(tmp_path)
    size, covered = textures.patch_size, np.zeros((2, *shape), int)
    for row in np.flatnonzero(textures.target == 0):
        part = tuple(slice(start, start + size) for start in textures.positions[row])
        assert_array_equal(np.rint(255 * textures.images[row][..., 0]), images[0][part])
        covered[textures.groups[row]][part] = 1
    assert covered.sum(axis=0).max() == 1
    assert covered.mean(axis=(1, 2)).min() > 0.45
