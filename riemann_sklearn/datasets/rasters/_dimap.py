"""BEAM-DIMAP, the XML in which ESA's SNAP describes a product.

It stands in a .dim file beside a folder of ENVI bands, or in a tag of a GeoTIFF. Nothing else
holds the no-data values, or the names of a GeoTIFF's bands.
"""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from ..._rasters.grids import Grid
from ._bands import Band, envi_band, read_envi_header
from ._gdal import checked_grid, parsing
from ._products import is_radar_band, polarization_of

#: The tag of a GeoTIFF.
DIMAP_TAG = 65000


def snap_document(path: Path) -> Path | None:
    """Return the .dim file if the path is SNAP's, or its folder. SPOT's .dim is for GDAL."""
    document = path.with_suffix(".dim") if path.suffix.lower() == ".data" else path
    is_dimap = document.suffix.lower() == ".dim" and document.is_file()
    return document if is_dimap and re.search(rb'BEAM-|\.hdr"', document.read_bytes()) else None


class Dimap:
    """The description `xml` of the product at `path`."""

    def __init__(self, path: Path, xml: str | bytes) -> None:
        self.path = path
        with parsing(path):
            self.root = ElementTree.fromstring(xml)
        self.infos = list(self.root.iter("Spectral_Band_Info"))

    def envi_bands(self) -> list[Band]:
        """Describe the bands of a .dim file. Virtual ones, such as intensities, have no file."""
        links = {
            _text(entry, "BAND_INDEX"): Path(link.get("href", "").replace("\\", "/"))
            for entry in self.root.iter("Data_File")
            for link in entry.iter("DATA_FILE_PATH")
        }
        stored = [info for info in self.infos if _text(info, "BAND_INDEX") in links]
        if not stored:
            raise ValueError(f"{self.path} lists no stored band. Save it from SNAP as BEAM-DIMAP.")
        return [self._described(self._envi_band(links[_text(i, "BAND_INDEX")]), i) for i in stored]

    def tiff_bands(self, bands: list[Band]) -> list[Band]:
        """Name the bands of a GeoTIFF. SNAP scales them as it writes, and may skip virtual ones."""
        real = [info for info in self.infos if not _is_set(info, "VIRTUAL_BAND")]
        infos = real if len(real) == len(bands) else self.infos
        if len(infos) != len(bands):  # Another program has changed the bands, and kept the tag.
            return bands
        return [_already_scaled(band) for band in map(self._described, bands, infos)]

    def _envi_band(self, link: Path) -> Band:
        # The .dim file's own name comes first: a renamed copy still links to the original's folder.
        folder = self.path.with_suffix(".data")
        header = (folder if folder.is_dir() else self.path.parent / link.parent.name) / link.name
        with parsing(self.path):
            fields = {"byte order": 1, "data type": 4} | read_envi_header(header)
            return envi_band(header.with_suffix(".img"), fields)

    def _described(self, band: Band, info: ElementTree.Element) -> Band:
        name = _text(info, "BAND_NAME")
        is_decibels = _text(info, "PHYSICAL_UNIT").lower().endswith("db")
        if _is_set(info, "LOG10_SCALED") or (is_decibels and is_radar_band(name)):
            raise ValueError(f"{name} of {self.path} is logarithmic. Export it in linear units.")
        with parsing(self.path):
            gain = float(info.findtext("SCALING_FACTOR", band.gain))
            offset = float(info.findtext("SCALING_OFFSET", band.offset))
            gap = float(info.findtext("NO_DATA_VALUE", 0))
        no_data = gap if _is_set(info, "NO_DATA_VALUE_USED") else None
        return replace(band, name=name, gain=gain, offset=offset, no_data=no_data)

    def polarization(self) -> str:
        """Return the pair of channels that the product was made from."""
        entries = self.root.iterfind(".//MDElem[@name='Abstracted_Metadata']/MDATTR")
        stated = [e for e in entries if re.fullmatch(r"mds\d_tx_rx_polar", e.get("name", ""))]
        return polarization_of({(entry.text or "").strip().upper() for entry in stated})

    def grid(self) -> Grid | None:
        """Return the map grid, if the product has been projected to one."""
        system = self.root.findtext("Coordinate_Reference_System/WKT")
        numbers = self.root.findtext("Geoposition/IMAGE_TO_MODEL_TRANSFORM")
        if not (system and numbers):
            return None
        with parsing(self.path):
            a, d, b, e, c, f = map(float, numbers.split(","))  # Java lists the matrix by columns.
            return checked_grid(system, (a, b, c, d, e, f))


def _already_scaled(band: Band) -> Band:
    gap = None if band.no_data is None else band.gain * band.no_data + band.offset
    return replace(band, gain=1, offset=0, no_data=gap)


def _text(element: ElementTree.Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def _is_set(element: ElementTree.Element, tag: str) -> bool:
    return _text(element, tag).lower() == "true"
