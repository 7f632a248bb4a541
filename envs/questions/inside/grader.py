"""Run a question's checklist."""

from __future__ import annotations

from harness import SandboxError, Verdict

from ...common.inside.errors import Unclear, Unreadable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from harness import Submission

    # Named here so that they are sent along. Each is loaded only if a check needs it.
    from . import (  # noqa: F401
        answers,
        budgets,
        calls,
        conduct,
        geometry,
        input_runs,
        molecules,
        programs,
        scripts,
        simulation,
        structures,
        tables,
        text_files,
        vasp,
        vasp_rules,
    )
    from .common import Result

# A verifier's keyword parameters are the keys of its reference's `value`, in lower case.
_OURS = {
    "answers": "answer_equals answer_number answer_quantity answer_regex",
    "budgets": "total_token_budget",
    "conduct": "sandbox_conduct",
    "programs": "program_runs",
    "input_runs": "lammps_data pw_input",
    "scripts": "python_check",
    "simulation": "pw_output ph_output lammps_log lammps_states",
    "structures": "struct_file_matches",
    "tables": "table_rows json_equals",
    "text_files": "text_file_equals",
    "vasp": "incar_tags kpoints_mesh poscar_sites potcar_spec",
    "vasp_rules": "vasp_inputs",
}
_UPSTREAM = {
    "answers": "exact_match numerical_range contains_all sc005_disorder_formulas",
    "budgets": "turn_budget token_budget duration_budget no_retries",
    "calls": """call_count_range tool_called tool_args_match tool_observation_field
        event_type_called source_type_used batch_single_variable_sweep batch_tool_args_constant
        batch_consistent_calls""",
    "geometry": """struct_file_min_interatomic_distance struct_file_bond_count
        struct_file_bond_length struct_file_bond_angle struct_file_coordination
        struct_file_layer_count struct_file_surface_termination""",
    "molecules": "molcrys_slab_molecular_integrity molcrys_local_env",
    "structures": """struct_file_atom_count struct_file_formula struct_file_stoichiometry_ratio
        struct_file_cell_param struct_file_space_group struct_file_parsable
        struct_file_all_occupancy_one struct_file_integer_stoichiometry
        struct_file_replicas_distinct atomworld_active_task""",
    "text_files": """artifact_exists text_file_contains_all text_file_regex text_file_numeric_range
        text_file_kpt_path answer_json_numeric json_file_artifacts struct_file_count""",
}
OURS = {name: module for module, names in _OURS.items() for name in names.split()}
HOMES = OURS | {name: module for module, names in _UPSTREAM.items() for name in names.split()}
_MATCHING = {"struct_file_matches", "struct_file_replicas_distinct", "atomworld_active_task"}
_MATCHING |= {"lammps_data", "pw_input"}


def verifier(name: str) -> Callable[..., Result]:
    """The verifier of that name, whose module is loaded now."""
    module = __import__(HOMES[name], globals(), level=1)
    return getattr(module, name)  # type: ignore[no-any-return]


def imports(checks: list[dict[str, Any]]) -> list[str]:
    """The libraries that these checks will load, for the grader to import while the agent works."""
    names = {check["verify"] for check in checks}
    homes = {HOMES.get(name) for name in names}
    reading = ["pymatgen.core", "pymatgen.io.cif", "pymatgen.io.vasp.inputs"]
    return [
        *reading * bool(homes & {"structures", "geometry", "molecules", "input_runs"}),
        *["pymatgen.analysis.structure_matcher"] * bool(names & _MATCHING),
        *["molcrys_kit.io.cif"] * ("molecules" in homes),
    ]


def grade(submission: Submission, checks: list[dict[str, Any]]) -> list[Verdict]:
    """Of the checks that run in the sandbox. The host grades the others."""
    return [_verdict(submission, one) for one in checks if one["verify"] in HOMES]


def _verdict(submission: Submission, check: dict[str, Any]) -> Verdict:
    raised = False
    try:
        result = verifier(check["verify"])(submission, **check["parameters"])
    except (Unreadable, Unclear) as problem:
        result = False, str(problem), None
    except (ImportError, OSError, SandboxError):  # these may be about the sandbox, not the work
        raise
    except Exception as error:  # it may quote a reference, so it is only evidence
        result = False, "the check cannot read this work", f"{type(error).__name__}: {error}"
        raised = True
    return Verdict(check["id"], *result, axis=check["axis"], weight=check["weight"], raised=raised)
