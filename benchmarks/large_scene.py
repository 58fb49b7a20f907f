"""Time and memory for a large quad-pol scene, from files to a GeoTIFF. Runs on Linux and macOS."""

import argparse
import multiprocessing
import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import dask
import numpy as np
import rasterio
from dask.distributed import Client, LocalCluster

import riemann_sklearn as rs
from riemann_sklearn._cli.main import main as command

from . import simulated
from .timing import print_table


def write_inputs(folder, side):
    """Repeat simulated farmland to fill a T3 folder, and label 200 pixels a class all over it."""
    scene, truth = simulated.farmland(500)
    repeats = -(-side // 500)
    header = f"ENVI\nsamples = {side}\nlines = {side}\nbands = 1\ndata type = 4\nbyte order = 0\n"
    header += "map info = {UTM,1,1,500000,4000000,10,10,31,North,WGS-84}\n"
    (folder / "T3").mkdir()
    for i, j in zip(*np.triu_indices(3), strict=True):
        entry = scene[..., i, j]
        for suffix, part in (
            {"_real": entry.real, "_imag": entry.imag} if i < j else {"": entry.real}
        ).items():
            path = folder / f"T3/T{i + 1}{j + 1}{suffix}.bin"
            np.tile(part, (repeats, repeats))[:side, :side].astype("<f4").tofile(path)
            path.with_suffix(".hdr").write_text(header)
    labels = simulated.draw_labels(np.tile(truth, (repeats, repeats))[:side, :side], 200)
    with rasterio.open(path) as file:
        profile = file.profile | {"driver": "GTiff", "dtype": "uint8", "compress": "deflate"}
    with rasterio.open(folder / "labels.tif", "w", **profile) as file:
        file.write(labels, 1)


def in_python(folder, output):
    scene = rs.datasets.open_scene(folder / "T3")
    with rasterio.open(folder / "labels.tif") as file:
        model = rs.SceneClassifier(random_state=0, n_jobs=2).fit(scene, file.read(1))
    model.predict(scene).rio.to_raster(output)


def in_threads(folder, output):
    with dask.config.set(num_workers=2):
        in_python(folder, output)


def on_a_cluster(folder, output):
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        in_python(folder, output)


def by_command(folder, output):
    command(["map", f"{folder}/T3", "--labels", f"{folder}/labels.tif", "-o", str(output)])


def measure(route, *arguments):
    """Return the processor time, and the peak gigabytes of this process and its largest child."""
    route(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    seconds = sum(usage.ru_utime + usage.ru_stime for usage in usages)
    return seconds, *(usage.ru_maxrss * unit / 1e9 for usage in usages)


def in_a_new_process(*call):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(*call).result()


def rows(folder):
    routes = {
        "Python, two threads": in_threads,
        "Python, a Dask cluster of two processes": on_a_cluster,
        "`riemann-sklearn map`, with its report": by_command,
    }
    maps = []
    for name, route in routes.items():
        output = folder / f"{route.__name__}.tif"
        seconds, own, child = in_a_new_process(measure, route, folder, output)
        with rasterio.open(output) as file:
            maps.append(hash(file.read(1).tobytes()))
        memory = f"{own:.2f}" + f", and {child:.2f} a worker" * (route is on_a_cluster)
        yield [name, f"{seconds:.0f}", memory, "yes" if maps[-1] == maps[0] else "NO"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=10_000, help="10,000 takes 4 GB of disk")
    with tempfile.TemporaryDirectory() as folder:
        in_a_new_process(write_inputs, Path(folder), parser.parse_args().side)
        print_table(
            "A large scene",
            ["Route", "Processor time, s", "Peak memory, GB", "Same map"],
            rows(Path(folder)),
        )


if __name__ == "__main__":
    main()
