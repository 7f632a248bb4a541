"""Evaluate and relax many structures side by side."""

import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, ClassVar, NamedTuple

import numpy as np
from ase import Atoms
from ase.calculators.calculator import Calculator
from ase.filters import FrechetCellFilter
from ase.optimize import BFGSLineSearch

from .models import Prediction

Batched = Callable[[Sequence[Atoms]], list[Prediction]]
_LEAST_VOLUME = 1.5  # Å³ an atom; below it the list of neighbours alone can fill the memory


class _Relaxed(NamedTuple):
    first: Prediction  # of the structure as it was given
    atoms: Atoms
    last: Prediction
    converged: bool


def predict(potential: Batched, batch: Sequence[Atoms]) -> list[Prediction | Exception]:
    """One structure's failure is its own: a batch that fails is tried one by one."""
    try:
        if not all(atoms.get_volume() / len(atoms) > _LEAST_VOLUME for atoms in batch):
            raise ValueError("the cell has collapsed")
        found = potential(batch)
        if not all(np.isfinite([one.energy, one.forces.sum()]).all() for one in found):
            raise ValueError("the model's energy or forces are not finite")
    except Exception as error:
        if len(batch) == 1:
            return [error]
        return [predict(potential, [atoms])[0] for atoms in batch]
    return list(found)


class _Asking(Calculator):  # type: ignore[misc]
    implemented_properties: ClassVar = ["energy", "free_energy", "forces", "stress"]

    def __init__(self, ask: Callable[[Atoms], Prediction]) -> None:
        super().__init__()
        self._ask = ask
        self.seen: list[Prediction] = []  # the first and the latest

    def calculate(self, atoms: Any = None, *args: Any, **kwargs: Any) -> None:
        super().calculate(atoms)
        found = self._ask(self.atoms)
        self.seen = [*self.seen[:1], found]
        self.results = found._asdict() | {"free_energy": found.energy}


def relax(atoms: Atoms, ask: Callable[[Atoms], Prediction], fmax: float, steps: int) -> _Relaxed:
    """Upstream's relaxation of the positions and the cell."""
    atoms = atoms.copy()
    atoms.calc = calculator = _Asking(ask)
    try:
        converged = BFGSLineSearch(FrechetCellFilter(atoms), logfile=None).run(fmax, steps)
    except RuntimeError as error:
        if "LineSearch failed" not in str(error):  # as it may where float32 energies are flat
            raise
        converged = False
    atoms.get_potential_energy()
    return _Relaxed(calculator.seen[0], atoms.copy(), calculator.seen[-1], bool(converged))


def relax_all(
    potential: Batched, structures: Sequence[Atoms], fmax: float, steps: int, batch_atoms: int
) -> Iterator[tuple[int, _Relaxed | Exception]]:
    """Yields (index, result) as each ends.

    Each structure has ASE's own optimiser in a thread, which sleeps while its request for forces
    waits for the others'. So the steps are the ones that it would take alone.
    """
    inbox: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()

    def work(index: int) -> None:
        def ask(atoms: Atoms) -> Prediction:
            answer: Future[Prediction] = Future()
            inbox.put((index, [atoms, answer]))
            return answer.result()

        try:
            inbox.put((index, relax(structures[index], ask, fmax, steps)))
        except Exception as error:
            inbox.put((index, error))

    waiting, active = list(reversed(range(len(structures)))), set[int]()
    while waiting or active:
        while waiting and (
            not active or sum(len(structures[i]) for i in (*active, waiting[-1])) <= batch_atoms
        ):
            active.add(index := waiting.pop())
            threading.Thread(target=work, args=(index,), daemon=True).start()
        requests = []
        for index, message in sorted((inbox.get() for _ in active), key=lambda one: one[0]):
            if isinstance(message, list):
                requests.append(message)
            else:
                active.remove(index)
                yield index, message
        found = predict(potential, [atoms for atoms, _ in requests]) if requests else []
        for (_, answer), one in zip(requests, found, strict=True):
            (answer.set_exception if isinstance(one, Exception) else answer.set_result)(one)


def predict_all(
    potential: Batched, structures: Sequence[Atoms], batch_atoms: int
) -> Iterator[tuple[int, Prediction | Exception]]:
    """Yields each index with its prediction or error, in batches of about `batch_atoms`."""
    start = 0
    while start < len(structures):
        end, size = start + 1, len(structures[start])
        while end < len(structures) and (size := size + len(structures[end])) <= batch_atoms:
            end += 1
        yield from enumerate(predict(potential, structures[start:end]), start)
        start = end
