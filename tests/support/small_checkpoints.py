"""Runs in the mlip image: makes a small untrained checkpoint with the model's own library, and
prints how far our batches are from that library's ASE calculator."""

import json
import sys

import numpy as np
import torch
from ase.build import bulk
from inside import models


def mace():
    from mace import modules  # isort: skip (it must come before e3nn)
    from e3nn import o3

    block = modules.interaction_classes["RealAgnosticResidualInteractionBlock"]
    numbers = [11, 13, 14, 17, 29, 46]
    model = modules.ScaleShiftMACE(
        r_max=4.0,
        num_bessel=4,
        num_polynomial_cutoff=5,
        max_ell=1,
        interaction_cls=block,
        interaction_cls_first=block,
        num_interactions=2,
        num_elements=len(numbers),
        hidden_irreps=o3.Irreps("4x0e + 4x1o"),
        MLP_irreps=o3.Irreps("4x0e"),
        atomic_energies=np.array([-1.3, -3.74, -5.42, -1.8, -4.09, -5.2]),  # near the hull's
        avg_num_neighbors=12.0,
        atomic_numbers=numbers,
        correlation=2,
        gate=torch.nn.functional.silu,
        atomic_inter_scale=0.02,
        atomic_inter_shift=0.0,
    )
    torch.save(model, "small")


def orb():
    from orb_models.forcefield import pretrained

    sizes = {"latent_dim": 16, "base_mlp_hidden_dim": 24, "head_mlp_hidden_dim": 8}
    model = pretrained.orb_v3_conservative_architecture(**sizes, num_message_passing_steps=2)
    torch.save(model.state_dict(), "small")


def uma():
    """It needs the UMA layer, which is too large for the tests to build."""
    import hydra
    from fairchem.core.units.mlip_unit.api.inference import MLIPInferenceCheckpoint
    from omegaconf import OmegaConf

    models, units = "fairchem.core.models", "fairchem.core.units.mlip_unit.mlip_unit"
    sets = ["omat", "omol"]
    backbone = dict.fromkeys(("sphere_channels", "hidden_channels", "edge_channels"), 8)
    backbone |= {"model": f"{models}.uma.escn_moe.eSCNMDMoeBackbone", "num_experts": 2}
    backbone |= {"use_composition_embedding": True, "dataset_list": sets, "otf_graph": True}
    backbone |= {"direct_forces": False, "regress_stress": True, "num_distance_basis": 8}
    head = {"module": f"{models}.uma.escn_moe.DatasetSpecificSingleHeadWrapper"}
    head |= {"head_cls": f"{models}.uma.escn_md.MLP_EFS_Head", "dataset_names": sets}
    head |= {"head_kwargs": {"wrap_property": False}}
    config = {"_target_": f"{models}.base.HydraModel", "pass_through_head_outputs": True}
    config = OmegaConf.create(config | {"backbone": backbone, "heads": {"all": head}})
    normalizer = {"_target_": "fairchem.core.modules.normalization.normalizer.Normalizer"}
    kinds = ("energy", "system", [1]), ("forces", "atom", [3]), ("stress", "system", [1, 9])
    tasks = [
        {"_target_": f"{units}.Task", "name": f"omat_{kind}", "property": kind, "level": level}
        | {"out_spec": {"dim": dim, "dtype": "float32"}, "datasets": ["omat"]}
        | {"normalizer": normalizer | {"mean": 0.0, "rmsd": 1.0}}
        for kind, level, dim in kinds
    ]
    model = hydra.utils.instantiate(config)
    weights = model.state_dict(), torch.optim.swa_utils.AveragedModel(model).state_dict()
    torch.save(MLIPInferenceCheckpoint(config, *weights, OmegaConf.create(tasks)), "small")


name = sys.argv[1]
torch.manual_seed(0)
make = {"mace": mace, "orb": orb, "uma": uma}.get(name)
if make:
    make()
potential = models.load(name, make and "./small")
batch = [bulk("NaCl", "rocksalt", 5.4), bulk("Cu", cubic=True), bulk("Si")]
for seed, atoms in enumerate(batch):
    atoms.rattle(0.1, seed)
    atoms.set_cell(atoms.cell @ (np.eye(3) + np.arange(9).reshape(3, 3) / 200), scale_atoms=True)
errors = []
for atoms, ours in zip(batch, potential(batch), strict=True):
    atoms.calc = potential.calculator
    theirs = atoms.get_potential_energy(), atoms.get_forces(), atoms.get_stress()
    errors += [
        float(np.abs(a - b).max() / np.abs(b).max()) for a, b in zip(ours, theirs, strict=False)
    ]
    if name == "mace":
        features = potential.calculator.get_descriptors(atoms, invariants_only=False)
        errors.append(float(np.abs(features.mean(axis=0) - ours.embedding).max()))
print(json.dumps({"error": max(errors), "features": np.size(ours.embedding)}))
