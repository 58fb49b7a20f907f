"""BEAM-DIMAP, the format of ESA's SNAP: a .dim file of XML, and a folder of ENVI bands."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from ._bands import Band, envi_band, read_envi_header
from ._geotiff import Grid, require
from ._products import Product, named_product, polarization_of


class Dimap:
    """A product's description. Only the .dim file holds the no-data values."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.root = ElementTree.parse(path).getroot()
        except ElementTree.ParseError as error:
            raise ValueError(f"{path} is damaged ({error}). Copy or export it again.") from None
        self.headers = {
            entry.findtext("BAND_INDEX", "").strip(): link.get("href", "")
            for entry in self.root.iter("Data_File")
            for link in entry.iter("DATA_FILE_PATH")
        }
        # Virtual bands, such as intensities, have no file.
        self.bands = {
            info.findtext("BAND_NAME", "").strip(): info
            for info in self.root.iter("Spectral_Band_Info")
            if info.findtext("BAND_INDEX", "").strip() in self.headers
        }

    def band(self, name: str) -> Band:
        """Describe the band with this name."""
        info = self.bands[name]
        link = Path(self.headers[info.findtext("BAND_INDEX", "").strip()].replace("\\", "/"))
        # The .dim file's own name comes first: a renamed copy still links to the original's folder.
        folder = self.path.with_suffix(".data")
        header = (folder if folder.is_dir() else self.path.parent / link.parent.name) / link.name
        for file in (header, header.with_suffix(".img")):
            if not file.is_file():
                raise FileNotFoundError(
                    f"{file} is missing. Copy the .data folder with {self.path}."
                )

        def is_set(tag: str) -> bool:
            return info.findtext(tag, "").strip().lower() == "true"

        if is_set("LOG10_SCALED") or info.findtext("PHYSICAL_UNIT", "").lower().endswith("db"):
            raise ValueError(f"{name} of {self.path} is logarithmic. Export it in linear units.")
        fields = {"byte order": 1.0} | read_envi_header(header)
        if not {"lines", "samples"} <= fields.keys():
            raise ValueError(f"{header} does not give the band's size. Copy or export it again.")
        band = envi_band(file, (int(fields["lines"]), int(fields["samples"])), fields)
        return replace(
            band,
            gain=float(info.findtext("SCALING_FACTOR", band.gain)),
            offset=float(info.findtext("SCALING_OFFSET", band.offset)),
            no_data=float(info.findtext("NO_DATA_VALUE", 0))
            if is_set("NO_DATA_VALUE_USED")
            else None,
        )

    def product(self) -> Product:
        """Describe the scene."""
        abstract = self.root.find(".//MDElem[@name='Abstracted_Metadata']")
        channels = {
            (entry.text or "").strip().upper()
            for entry in ([] if abstract is None else abstract.findall("MDATTR"))
            if re.fullmatch(r"mds\d_tx_rx_polar", entry.get("name", ""))
        }
        return named_product(self.path, self.bands, self.band, polarization_of(channels))

    def grid(self) -> Grid | None:
        """Return the map grid, if the product has been projected to one."""
        system = self.root.findtext("Coordinate_Reference_System/WKT")
        numbers = self.root.findtext("Geoposition/IMAGE_TO_MODEL_TRANSFORM")
        if not (system and numbers):
            return None
        rasterio = require("rasterio")
        a, d, b, e, c, f = map(float, numbers.split(","))  # Java lists the matrix by columns.
        return Grid(rasterio.CRS.from_wkt(system.strip()), rasterio.Affine(a, b, c, d, e, f))
