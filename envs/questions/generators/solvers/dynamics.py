"""What molecular dynamics leaves behind: trajectories, snapshots and logs."""

import re
from pathlib import Path
from typing import Any

import numpy as np


def glass_transition(slow: str) -> dict[str, Any]:
    """Cross the lines through each run's hottest and coldest quarter."""
    header, *lines = Path("cooling.csv").read_text().split()
    table, per_second = np.loadtxt(lines, delimiter=","), 1e9 if "per_ns" in header else 1e12
    rates, transitions = np.unique(table[:, 0]), []
    for rate in rates:
        run = table[table[:, 0] == rate]
        kelvin, volume, count = run[:, 1], 1 / run[:, 2], len(run) // 4
        melt = np.polyfit(kelvin[:count], volume[:count], 1)
        glass = np.polyfit(kelvin[-count:], volume[-count:], 1)
        transitions.append((glass[1] - melt[1]) / (melt[0] - glass[0]))
    shift, tg = np.polyfit(np.log10(rates * per_second / float(slow)), transitions, 1)
    return {"shift": shift, "tg": tg}


def chain_sizes(heavy: float) -> dict[str, Any]:
    """Rebuild each chain from its shortest bond vectors."""
    lines = Path("chains.dump").read_text().splitlines()
    sides, table = np.ptp(np.loadtxt(lines[5:8]), axis=1), np.loadtxt(lines[9:])
    table, rows = table[table[:, 0].argsort()], {}
    for molecule in np.unique(table[:, 1]):
        chain = table[table[:, 1] == molecule]
        bonds = np.diff(chain[:, 3:], axis=0) * (sides if "xs" in lines[8] else 1)
        places = np.vstack([np.zeros(3), bonds - sides * np.round(bonds / sides)]).cumsum(0)
        masses = np.array([15.035, 14.027, heavy])[chain[:, 2].astype(int) - 1]
        squares = ((places - masses @ places / masses.sum()) ** 2).sum(1)
        rg = np.sqrt(masses @ squares / masses.sum())
        rows[f"{molecule:g}"] = {"rg": rg, "end_to_end": np.linalg.norm(places[-1])}
    return rows


def ionic_conductivity(ion: str, interval: float, lags: int, kelvin: float) -> dict[str, Any]:
    """Einstein's relation, an Arrhenius line and the Nernst-Einstein equation."""
    found = {}
    for path in Path("md").glob("*K/XDATCAR"):
        head, *frames = re.split(r"Direct configuration=.*", path.read_text())
        lines = [line.split() for line in head.splitlines()]
        cell, mobile = (
            np.array(lines[2:5], float),
            np.repeat(lines[5], [*map(int, lines[6])]) == ion,
        )
        shares = np.array([frame.split() for frame in frames], float).reshape(len(frames), -1, 3)
        places = np.unwrap(shares[:, mobile], period=1, axis=0) @ cell
        steps = np.arange(1, lags + 1)
        squares = [((places[n:] - places[:-n]) ** 2).sum(2).mean() for n in steps]
        found[float(path.parent.name[:-1])] = np.polyfit(steps * interval, squares, 1)[0] / 6e4
    slope, intercept = np.polyfit([1 / t for t in found], np.log(list(found.values())), 1)
    density = mobile.sum() / np.linalg.det(cell) * 1e24  # 1/cm³
    siemens = density * 1.602177e-19**2 * np.exp(intercept + slope / kelvin) / 1.380649e-23 / kelvin
    return {
        "diffusivity": found[max(found)],
        "activation_energy": -slope * 8.617333e-5,
        "conductivity": 1000 * siemens,
    }


def energy_drift() -> dict[str, Any]:
    """Only the stage under `fix nve` counts, in its own time step and the log's units."""
    rows = {}
    for path in sorted(Path("logs").iterdir()):
        log = path.read_text()
        (stage,) = (one for one in log.split("unfix") if "all nve" in one)
        fs, mev = (1, 43.3641) if "units real" in log else (1000, 1000)
        timestep = fs * float(re.findall(r"timestep (\S+)", stage)[0])
        atoms = 1 if "norm yes" in log else int(re.findall(r"(\d+) atoms", log)[0])
        steps, _, energy = np.loadtxt(stage.split("TotEng")[1].split("Loop")[0].splitlines()).T
        drift = np.polyfit(steps * timestep * 1e-6, energy * mev / atoms, 1)[0]
        rows[path.stem] = {"timestep": timestep, "drift": drift}
    return rows
