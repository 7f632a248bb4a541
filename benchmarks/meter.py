"""How much the charge for one piece of work varies, in plain and in standard processor seconds.

    python benchmarks/meter.py [--repeats 20] [--sandbox docker]

Run it while other work comes and goes. It needs the `simulation` image.
"""

import argparse
import statistics

import harness
from harness.guest.meter import GAUGE

_LAMMPS = """units metal
lattice fcc 3.6
region box block 0 4 0 4 0 4
create_box 1 box
create_atoms 1 box
pair_style eam
pair_coeff * * /usr/share/lammps/potentials/Cu_u3.eam
velocity all create 900 1
fix move all nve
run 2000"""
_NUMPY = """import numpy as np
a = np.random.rand(120, 120).astype("F")
for _ in range(250): np.linalg.eigh((a @ a.T)[:70, :70]), np.fft.fftn(np.resize(a, (32,) * 3))"""
WORK = {"LAMMPS": f"lmp -screen none -log none <<<'{_LAMMPS}'", "NumPy": f"python3 -c '{_NUMPY}'"}


def _output(env: harness.Env, command: str) -> list[float]:
    output = env.step({"tool": "bash", "args": {"command": command}})[4]["output"]
    return [float(word) for word in output.split()]


def main() -> None:
    """Print each work's mean cost, with its standard deviation as a share of that."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--sandbox", default="auto")
    options = parser.parse_args()
    limits = harness.Limits(steps=10_000, cpu_seconds=10_000)
    task = harness.Task(id="meter", prompt="Work.", image="simulation", limits=limits)
    costs: dict[tuple[str, str], list[float]] = {}
    with harness.make(task, options.sandbox) as env:
        env.reset(seed=0)
        for name, work in [*WORK.items()] * options.repeats:
            before, *plain = _output(env, f"cat {GAUGE}; TIMEFORMAT='%U %S'; time {work}")
            (after,) = _output(env, f"cat {GAUGE}")
            costs.setdefault((name, "plain"), []).append(sum(plain))
            costs.setdefault((name, "standard"), []).append(before - after)
    for (name, unit), seconds in costs.items():
        mean = statistics.fmean(seconds)
        spread = (
            f"± {statistics.stdev(seconds) / mean:.0%}, {min(seconds):.2f} to {max(seconds):.2f}"
        )
        print(f"{name}: {mean:.2f} {unit} s {spread}")


if __name__ == "__main__":
    main()
