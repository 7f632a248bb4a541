import json
import re
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import harness
from harness.envs.research.inside.lab import Unusable
from harness.envs.research.search import family
from harness.envs.research.search.inside import lab, pool, potential, world
from harness.envs.research.search.inside.potential import Structure
from harness.tasks import catalog
from support.helpers import sh, submit
from support.needs import available


def episode(level=1, split="train", entropy=0):
    particles = lab.Particles.__new__(lab.Particles)
    particles.entropy = entropy
    particles.settings = {**family.levels[level - 1].settings, "split": split}
    return particles


def graded(particles, texts):
    def read(path):
        if (name := path.removeprefix("results/").removesuffix(".xyz")) not in texts:
            raise FileNotFoundError(path)
        return texts[name].encode("latin-1")

    return lab.regret(particles, SimpleNamespace(read=read))


def test_lammps_and_the_grader_agree_and_relaxing_the_starts_earns_a_little():
    available("docker")
    with harness.make("research-search-1-train", "docker") as env:
        env.reset(seed=0)
        log = sh(env, "lmp -in relax.in | grep -A1 'Energy initial'")
        reported = [float(one) for one in re.findall(r"(-\d+\.\d+) *$", log, re.MULTILINE)]
        listed = json.loads(sh(env, "head -3 particles.json | sed '3s/,$/}/'"))
        assert len(reported) == family.levels[0].settings["systems"] and len(listed) == 2
        for (name, fields), expected in zip(listed.items(), reported, strict=False):
            particle = potential.Particle(**{key: np.array(one) for key, one in fields.items()})
            found = potential.from_xyz(sh(env, f"cat results/{name}.xyz"), particle)
            assert potential.energy(particle, found) == pytest.approx(expected, abs=2e-3)
        assert 0 < submit(env)["score"] < 0.1


def test_no_crowd_of_threads_can_starve_the_meter():
    available("docker")
    crowd = "[_thread.start_new_thread(time.sleep, (9,)) for _ in range(40)]"
    with harness.make("research-search-1-train", "docker") as env:
        assert "at most 32 processes and threads" in env.reset(seed=0)[0]
        assert "can't start new thread" in sh(env, f"python3 -Sc 'import _thread, time; {crowd}'")


@given(st.integers(0, 2**32), st.integers(0, 63))
@settings(max_examples=15, deadline=None, derandomize=True)
def test_a_disguise_scales_every_energy_by_its_factor(seed, place):
    random, particle = np.random.default_rng(seed), world.original("train", place)
    other, factor = world.disguised(particle, random)
    kinds, positions = world.ball(particle, random)
    relabelled = np.array([[*np.diag(other.p)].index(p) for p in np.diag(particle.p)])
    moved = Rotation.random(rng=random).apply(positions) * other.r0.max() / particle.r0.max() + 900
    text = potential.as_xyz(Structure(relabelled[kinds], moved))
    assert potential.energy(other, potential.from_xyz(text, other)) == pytest.approx(
        factor * potential.energy(particle, Structure(kinds, positions)), abs=1e-3
    )


def test_the_pools_are_disjoint_and_belong_to_the_generators_particles():
    assert not {*pool.BEST["train"].values()} & {*pool.BEST["test"].values()}
    for split, energies in pool.BEST.items():
        assert [*energies] == [*range(64)]
        (task,) = catalog.select([f"research-search-3-{split}"])
        assert task.instance(0).secret.state["settings"]["split"] == split
        for place, best in energies.items():
            particle = world.original(split, place)
            start = potential.energy(particle, world.ball(particle, np.random.default_rng(0)))
            assert 0.05 < (start - best) / particle.size < 0.7


@given(st.floats(-100, 500), st.floats(1e-3, 100))
def test_a_lower_energy_always_pays_and_a_record_leaves_some_regret(gap, gain):
    assert 0 < lab.excess(gap - gain, 2.0) < lab.excess(gap, 2.0)


def with_atom(text, line):
    """With another last atom. ELEMENT stands for its element."""
    *rest, last = text.splitlines()
    return "\n".join([*rest, line.replace("ELEMENT", last[0])])


JUNK = {
    "empty": lambda text: "",
    "binary": lambda text: "\xff\0\n" * len(text.splitlines()),
    "two frames": lambda text: text * 2,
    "an atom short": lambda text: with_atom(text, ""),
    "an atom more": lambda text: text + "A 30 0 0\n",
    "another element": lambda text: with_atom(text, "F 30 0 0"),
    "another composition": lambda text: text.replace("\nB ", "\nA "),
    "flat": lambda text: with_atom(text, "ELEMENT 0 0"),
    "words": lambda text: with_atom(text, "ELEMENT x y z"),
    "nan": lambda text: with_atom(text, "ELEMENT nan 0 0"),
    "huge": lambda text: with_atom(text, "ELEMENT 1e200 0 0"),
    "padded": lambda text: text + " " * lab.MAX_FILE_BYTES,
    "collapsed": lambda text: re.sub(r"-?\d+\.\d+", "0", text),
}


@pytest.mark.parametrize("spoil", JUNK.values(), ids=JUNK)
def test_a_spoilt_particle_counts_as_its_start_and_the_others_keep_their_credit(spoil):
    particles = episode()
    starts = {name: entry.start for name, entry in particles.entries().items()}
    better = {
        n: potential.as_xyz(Structure(s.kinds, s.positions * 0.99)) for n, s in starts.items()
    }
    whole = graded(particles, better)
    spoilt = graded(particles, better | {"p01": spoil(better["p01"])})
    del better["p01"]
    assert whole.value < spoilt.value == graded(particles, better).value < whole.idle


def test_nothing_is_earned_by_no_files_or_by_another_episodes():
    others = {n: potential.as_xyz(one.start) for n, one in episode(entropy=1).entries().items()}
    for texts in ({}, others):
        with pytest.raises(Unusable, match="12 of 12"):
            graded(episode(), texts)
