"""Compare what ``riemann-sklearn fit`` reports with what ``predict`` then gets on new images.

Figures are in percent, in grey, as means over the splits.
"""

import argparse
import csv
import tempfile
import warnings
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from .timing import print_table


def by_specimen(rows, n_parts):
    """Yield the training and the test rows (file, class, specimen), with whole specimens apart."""
    names = sorted({specimen for *_, specimen in rows})
    for part in range(n_parts):
        new = names[part::n_parts]
        yield [row for row in rows if row[2] not in new], [row for row in rows if row[2] in new]


def unnamed(splits):
    return [([(path, label, "") for path, label, _ in train], test) for train, test in splits]


def number(path):
    return int("".join(filter(str.isdigit, path.stem)))


def halves(folder, scratch):
    """Save each image's left and right half, and return their rows."""
    rows = []
    for path in sorted(folder.glob("*.png")):
        for side, half in enumerate(np.hsplit(np.asarray(Image.open(path).convert("L")), 2)):
            rows.append((scratch / f"{side}{path.name}", path.stem, str(side)))
            Image.fromarray(half).save(rows[-1][0])
    return rows


def tasks(data, scratch):
    """Yield each set's name, what is new in its test, the splits, and the patches' size."""
    materials = [(p, p.parts[-3], p.parts[-2]) for p in sorted(data.glob("materials/*/*/*"))]
    three = list(by_specimen(materials, 4))
    yield "KTH-TIPS2-b, three specimens", "A specimen", three, None
    yield "The same, in patches of 100", "A specimen", three, 100
    yield "KTH-TIPS2-b, one specimen", "Three specimens", [split[::-1] for split in three], None

    steel = [(p, p.stem.rsplit("_", 1)[0], str(number(p) > 150)) for p in data.glob("steel/*")]
    yield "NEU steel", "Later or earlier images", unnamed(by_specimen(sorted(steel), 2)), None

    vistex = unnamed(by_specimen(halves(data / "vistex", scratch), 2))
    yield "VisTex", "The other half of each image", vistex, None

    paths = [p for name in ("train", "good", "bad") for p in data.glob(f"solar-cells/{name}/*")]
    cells = [(p, str(p.parent.name == "bad"), f"{(number(p) - 1) // 60:02}") for p in sorted(paths)]
    yield "Solar cells", "Modules", list(by_specimen(cells, 3)), None
    yield "The same, modules not named", "Modules", unnamed(by_specimen(cells, 3)), None


def measure(train, test, patch_size, scratch):
    with (scratch / "train.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("file", "class", "specimen"), *train])
    model = rs.make_texture_classifier()
    report = rs.fit_textures(model, rs.datasets.sample_textures(scratch / "train.csv", patch_size))
    found = [rs.classify_image(model, rs.datasets.read_image(path)) for path, *_ in test]
    return [
        np.mean([each.label == label for each, (_, label, _) in zip(found, test, strict=True)]),
        np.mean([each.probability for each in found]),
        report.accuracy,
        np.mean([each.unknown for each in found]),
    ]


def rows(data, scratch):
    for name, novelty, splits, patch_size in tasks(data, scratch):
        means = np.mean([measure(*split, patch_size, scratch) for split in splits], axis=0)
        yield [name, novelty, *(f"{100 * mean:.1f}" for mean in means)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that docs/accuracy.md describes")
    data = parser.parse_args().data.resolve()
    threadpool_limits(1)
    warnings.simplefilter("ignore", rs.UnfamiliarWarning)
    header = ["Data", "New in the test", "Accuracy", "Confidence", "Report", "Called unknown"]
    with tempfile.TemporaryDirectory() as scratch:
        print_table("Whole images", header, rows(data, Path(scratch)))


if __name__ == "__main__":
    main()
