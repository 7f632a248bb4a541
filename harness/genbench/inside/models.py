"""Four MLIPs behind one interface. This runs in the `mlip` image."""

import functools
import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from ase import Atoms
from ase.stress import full_3x3_to_voigt_6_stress as voigt


class Prediction(NamedTuple):
    """What a potential says of one structure."""

    energy: float  # eV
    forces: Any  # eV/Å
    stress: Any  # eV/Å³, in ASE's order and sign
    embedding: Any = None  # the mean of the atoms' features


class Potential(Protocol):
    """A loaded model that evaluates many structures in one pass."""

    calculator: Any  # the library's own ASE calculator, which takes one structure at a time

    def __call__(self, batch: Sequence[Atoms]) -> list[Prediction]:
        """A prediction for each structure, in order."""


def _split(
    batch: Sequence[Atoms], energies: Any, forces: Any, stresses: Any, features: Any = None
) -> list[Prediction]:
    def plain(tensor: Any) -> Any:
        return tensor.detach().cpu().numpy().astype(float)

    ends = np.cumsum([len(atoms) for atoms in batch])[:-1]
    stresses = plain(stresses).reshape(len(batch), -1)
    means = [None] * len(batch)
    if features is not None:
        means = [part.mean(axis=0) for part in np.split(plain(features), ends)]
    columns = (
        plain(energies).ravel().tolist(),
        np.split(plain(forces), ends),
        [voigt(one.reshape(3, 3)) if len(one) == 9 else one for one in stresses],
        means,
    )
    return [Prediction(*values) for values in zip(*columns, strict=True)]


class SevenNet:
    """A SevenNet checkpoint, or 7net-0 from its wheel. It gives no embedding."""

    def __init__(self, checkpoint: str | None, device: str) -> None:
        from sevenn.calculator import SevenNetCalculator

        self.calculator = SevenNetCalculator(checkpoint or "7net-0", device=device)

    def __call__(self, batch: Sequence[Atoms]) -> list[Prediction]:
        """As `Potential`. Raises for an element that the model has not learnt."""
        from sevenn import _keys as keys
        from sevenn.atom_graph_data import AtomGraphData
        from sevenn.train.dataload import unlabeled_atoms_to_graph
        from torch_geometric.data import Batch

        calculator, model = self.calculator, self.calculator.model
        for atoms in batch:
            calculator.set_atoms(atoms)  # refuses an element that the model has not learnt
        graphs = [unlabeled_atoms_to_graph(atoms, calculator.cutoff) for atoms in batch]
        joined = Batch.from_data_list([AtomGraphData.from_numpy_dict(one) for one in graphs])
        model.set_is_batch_data(True)
        try:
            out = model(joined.to(calculator.device))
        finally:
            model.set_is_batch_data(False)
        stresses = -out[keys.PRED_STRESS][:, [0, 1, 2, 4, 5, 3]]
        return _split(batch, out[keys.PRED_TOTAL_ENERGY], out[keys.PRED_FORCE], stresses)


class _Mace:
    def __init__(self, checkpoint: str | None, device: str) -> None:
        from mace.calculators import MACECalculator

        self.calculator = MACECalculator(checkpoint, device=device, default_dtype="float32")

    def __call__(self, batch: Sequence[Atoms]) -> list[Prediction]:
        from mace import data
        from mace.tools.torch_geometric import Batch

        calculator = self.calculator
        graphs = [
            data.AtomicData.from_config(
                data.config_from_atoms(atoms, head_name=calculator.head),
                z_table=calculator.z_table,
                cutoff=calculator.r_max,
                heads=calculator.available_heads,
            )
            for atoms in batch
        ]
        joined = Batch.from_data_list(graphs).to(calculator.device)
        out = calculator.models[0](joined.to_dict(), compute_stress=True)
        return _split(batch, out["energy"], out["forces"], out["stress"], out["node_feats"])


class Orb:
    """A conservative ORB v3 of any size, which is read from its weights."""

    def __init__(self, checkpoint: str | None, device: str) -> None:
        import torch
        from orb_models.forcefield import pretrained
        from orb_models.forcefield.atomic_system import SystemConfig
        from orb_models.forcefield.calculator import ORBCalculator

        weights = torch.load(checkpoint, map_location="cpu", weights_only=True, mmap=True)
        head_width, features = weights["heads.energy.mlp.NN-0.weight"].shape
        model = pretrained.orb_v3_conservative_architecture(
            latent_dim=features,
            base_mlp_hidden_dim=len(weights["model._encoder._node_fn.mlp.NN-0.weight"]),
            head_mlp_hidden_dim=head_width,
            num_message_passing_steps=len(
                {key.split(".")[2] for key in weights if key.startswith("model.gnn_stacks.")}
            ),
            system_config=SystemConfig(radius=6.0, max_num_neighbors=120),
            device=device,
        )
        model = pretrained.load_model(model, checkpoint, device, compile=False)
        self.calculator = ORBCalculator(model, device=device)
        self._features = None
        model.model.register_forward_hook(self._keep)

    def _keep(self, module: Any, inputs: Any, output: Any) -> None:
        self._features = output["node_features"]

    def __call__(self, batch: Sequence[Atoms]) -> list[Prediction]:
        """As `Potential`, with embeddings."""
        from orb_models.forcefield.atomic_system import ase_atoms_to_atom_graphs
        from orb_models.forcefield.base import batch_graphs

        model, device = self.calculator.model, self.calculator.device
        graphs = [
            ase_atoms_to_atom_graphs(one, model.system_config, device=device) for one in batch
        ]
        out = model.predict(batch_graphs(graphs))
        names = model.energy_name, model.grad_forces_name, model.grad_stress_name
        return _split(batch, out[names[0]], out[names[1]], out[names[2]], self._features)


class _Uma:
    def __init__(self, checkpoint: str | None, device: str) -> None:
        from fairchem.core import FAIRChemCalculator
        from fairchem.core.units.mlip_unit import load_predict_unit

        unit = load_predict_unit(checkpoint, device=device)
        self.calculator = FAIRChemCalculator(unit, task_name="omat")
        self._features = None
        unit.model.module.backbone.register_forward_hook(self._keep)

    def _keep(self, module: Any, inputs: Any, output: Any) -> None:
        self._features = output["node_embedding"][:, 0, :]

    def __call__(self, batch: Sequence[Atoms]) -> list[Prediction]:
        from fairchem.core.datasets.atomic_data import atomicdata_list_to_batch

        unit = self.calculator.predictor
        for atoms in batch:
            unit.validate_atoms_data(atoms, "omat")
        out = unit.predict(atomicdata_list_to_batch([self.calculator.a2g(one) for one in batch]))
        return _split(batch, out["energy"], out["forces"], out["stress"], self._features)


@functools.cache
def load(name: str, checkpoint: str | None = None, device: str | None = None) -> Potential:
    """Once a process. MACE and UMA load only under their own environment's Python.

    By default it runs on a GPU if the sandbox was given one.
    """
    import torch

    torch.set_num_threads(int(os.environ.get("MKL_NUM_THREADS", "1")))  # the sandbox's share
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    kinds: dict[str, Any] = {"sevennet": SevenNet, "mace": _Mace, "orb": Orb, "uma": _Uma}
    return kinds[name](checkpoint, device)  # type: ignore[no-any-return]
