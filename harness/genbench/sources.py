"""What `harness data fetch` gets for crystal generation. The conversions are in convert.py."""

import importlib.resources

from harness.tasks.data import Converted, Dataset, File

_GITHUB = "https://raw.githubusercontent.com/LeMaterial/lemat-genbench"
_MAIN = f"{_GITHUB}/5bab2cd8642d863250d09a9f03292109e1c7345c"
_MP20 = f"{_GITHUB}/2123a25e7984e39b1ee7a825ef190099b0c6efc5/data"
_HUB = "https://huggingface.co/datasets/LeMaterial"
_BULK = f"{_HUB}/LeMat-Bulk/resolve/0dc17eea904b860ad7288141e9870f67f8e6bb2c/compatible_pbe"
_HULLS = f"{_HUB}/LeMat-Bulk-MLIP-Hull/resolve/70d505bb294c16658a9551e2b81ace69a28d9790/data"
_CONVERT = "harness.genbench.convert"
_LINES = importlib.resources.files("harness.genbench").joinpath("checksums.txt").read_text()
_SHA256 = {name: digest for digest, name in map(str.split, _LINES.splitlines())}


def _pinned(folder: str, name: str, path: str | None = None, essential: bool = False) -> File:
    return File(path or f"reference/{name}", f"{folder}/{name}", _SHA256[name], essential)


def _download(folder: str, name: str) -> File:
    return File(f"downloads/{name}", f"{folder}/{name}", _SHA256.get(name))


def _converted(path: str, function: str, *sources: File) -> Converted:
    return Converted(path, sources, f"{_CONVERT}:{function}", essential=False)


_MMD = _download(f"{_MAIN}/data", "lematbulk_mmd_values_15k.pkl")
_PACKAGE = f"{_MAIN}/src/lemat_genbench"

tables = Dataset(
    credit="LeMat-GenBench, Apache-2.0; from LeMat-Bulk and the Materials Project, CC-BY-4.0",
    files=[
        _pinned(f"{_MAIN}/data", "lemat_icsd_oxi_state_mapping.json", essential=True),
        _pinned(f"{_MAIN}/data", "lematbulk_jsdistance_distributions.json"),
        *(
            _pinned(f"{_MAIN}/data", f"{model}_{moment}.npy")
            for model in ("mace", "orb", "uma")
            for moment in ("mu", "sigma")
        ),
        _pinned(f"{_PACKAGE}/preprocess", "element_chem_pot.json"),
        _pinned(
            f"{_PACKAGE}/metrics/data",
            "element_properties.json",
            "reference/hhi_element_properties.json",
        ),
        _converted("reference/lematbulk_mmd_values_15k.csv", "mmd_values", _MMD),
        _converted("reference/mmd_reference_self_terms.json", "mmd_self_terms", _MMD),
        _converted(
            "reference/mp20_bawl_fingerprints.txt.gz",
            "mp20_hashes",
            _download(_MP20, "mp20_bawl_fingerprints.pkl"),
        ),
        _converted(
            "reference/mp20_mlip_hull.csv.gz",
            "mp20_hull",
            *(
                _download(f"{_MP20}/mp20_hulls", f"{model}_above_hull_dataset.parquet")
                for model in ("mace", "orb", "uma")
            ),
        ),
    ],
)

# These two are pinned by their addresses alone: we have no checksums for them.
lemat_bulk = Dataset(
    credit="LeMaterial's LeMat-Bulk, CC-BY-4.0, and its MLIP hulls; several GB",
    files=[
        *(
            _converted(
                f"hull_{kind}.csv.gz", "hull", _download(_HULLS, f"{kind}-00000-of-00001.parquet")
            )
            for kind in ("orb_conserv_inf", "mace_mp", "uma", "dft", "orb_direct_20", "mace_omat")
        ),
        Converted(
            "index.sqlite",
            [_download(_BULK, f"train-{shard:05d}-of-00017.parquet") for shard in range(17)],
            f"{_CONVERT}:bulk_index",
        ),
    ],
)

_MACE = "https://github.com/ACEsuit/mace-mp/releases/download"
_ORB = "https://orbitalmaterials-public-models.s3.us-west-1.amazonaws.com/forcefields/orb-v3"

weights = Dataset(
    credit="MACE-MP-0b3 and MACE-MPA-0, MIT; ORB v3, Apache-2.0",
    files=[
        File(name, f"{folder}/{name}", None)
        for folder, name in (
            (f"{_MACE}/mace_mp_0b3", "mace-mp-0b3-medium.model"),
            (f"{_MACE}/mace_mpa_0", "mace-mpa-0-medium.model"),
            (_ORB, "orb-v3-conservative-inf-omat-20250404.ckpt"),
        )
    ],
)
