"""The oracle knows only what the prompt says, and works through the agent's tools."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .jobs import METAL_SITES, Job

if TYPE_CHECKING:
    from harness import Env


def _step(env: "Env", tool: str, **arguments: Any) -> str:
    return env.step({"tool": tool, "args": arguments})[0]


def _call(env: "Env", tool: str, **arguments: Any) -> Any:
    return json.loads(_step(env, tool, **arguments))


def _earlier(env: "Env", job: Job, kind: str) -> str | None:
    """The answer of an earlier step in the chain."""
    answers = (env.trajectory.inputs.get(one) for one in job.after if one.endswith(kind))
    return next(answers, None)


def _bulk(env: "Env", job: Job) -> str:
    crystal = job.crystal
    made = _call(
        env,
        "build_bulk",
        space_group=crystal.group,
        cell=[crystal.a, crystal.a, crystal.c, 90, 90, 90],
        elements=list(crystal.sites),
        positions=list(crystal.sites.values()),
    )
    return str(made["file"])


def _slab(env: "Env", job: Job) -> tuple[str, dict[str, list[float]]]:
    """The first termination that has the site, and {name: position} of the sites that fit."""
    if given := _earlier(env, job, "slab"):
        slabs = [given]
    else:
        bulk = _earlier(env, job, "bulk") or _bulk(env, job)
        sizes = {"thickness": job.thickness, "vacuum": job.vacuum, "width": job.width}
        slabs = [
            one["file"] for one in _call(env, "cut_slabs", bulk=bulk, miller=job.miller, **sizes)
        ]
    for slab in slabs:
        sites = {
            one["name"]: one["site"]
            for one in _call(env, "find_sites", slab=slab)
            if job.atom in (None, (one.get("element"), one.get("coordination")))
        }
        if sites:
            break
    return slab, sites


def _answer(env: "Env", job: Job) -> str:
    if job.kind == "bulk":
        return _bulk(env, job)
    slab, sites = _slab(env, job)
    if job.kind == "slab":
        return slab

    def lower(name: str) -> Any:
        return _call(env, "adsorption_energy", slab=slab, atom=job.molecule, site=sites[name])

    def ranking() -> str:
        pairs = [(name, lower(name)["model_energy"]) for name in METAL_SITES[job.miller]]
        return json.dumps(sorted(pairs, key=lambda pair: pair[1]))

    if job.kind == "rank":
        return ranking()
    name, height = job.site, job.height
    if name == "best":
        name = json.loads(_earlier(env, job, "rank") or ranking())[0][0]
        height = lower(name)["height"]
    where = {"site": sites[name], "height": height}
    return str(_call(env, "add_adsorbate", slab=slab, molecule=job.molecule, **where)["file"])


def solve(job: Job, env: "Env", slip: Callable[[str], str] = str) -> None:
    """Do the job, and submit the answer as `slip` changes it."""
    answer = _answer(env, job)
    if job.passed_on and job.kind != "rank":
        answer = _step(env, "bash", command=f"cat {answer}")
    _step(env, "submit", answer=slip(answer))


def _reverse(ranking: str) -> str:
    return json.dumps(json.loads(ranking)[::-1])


def mistakes(job: Job) -> dict[str, tuple[Job, Callable[[str], str]]]:
    """{name: (the job that is done instead, what is then done to the answer)}"""
    alone = job._replace(after=())
    swollen = job.crystal._replace(a=job.crystal.a * 1.04, c=job.crystal.c * 1.04)
    if job.kind == "rank":
        other = alone._replace(molecule="H")
        return {"least_stable_first": (job, _reverse), "another_adsorbate": (other, str)}
    found = {"lattice_constant_off": alone._replace(crystal=swollen)}
    if job.kind != "bulk":
        found["too_little_vacuum"] = alone._replace(vacuum=job.vacuum - 2)
    if job.kind == "slab":
        facet = (1, 0, 0) if job.miller != (1, 0, 0) else (1, 1, 0)
        found["another_facet"] = alone._replace(miller=facet, atom=None)
    elif job.site == "best":
        found["ontop_instead"] = job._replace(site="ontop")
    elif job.kind == "adsorb":
        found["too_high"] = job._replace(height=job.height + 0.3)
        if not job.atom:
            names = METAL_SITES[job.miller]
            found["another_site"] = job._replace(site=names[names.index(job.site) - 1])
    return {name: (one, str) for name, one in found.items()}
