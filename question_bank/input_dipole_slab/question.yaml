id: input_dipole_slab
capability: input_generation
domain: catalysis
intent: Set up a dipole correction for a slab that straddles the cell's boundary.
tags: [eng_vasp, struct_surface]
human_prompt_seed: |-
  `POSCAR` is an aluminium slab with caesium on one face. Write the `INCAR` and `KPOINTS` of a
  static calculation for its work functions. Correct the potential for the dipole along the surface
  normal, and have `LOCPOT` hold the local potential without its exchange-correlation part. In
  `DIPOL`, give the centre of mass of the slab with its adsorbate along the normal, as a fraction
  between 0 and 1, and 0.5 for the other two directions.

  Use a Γ-centred mesh with one point along the normal, and in the plane the fewest points that keep
  the spacing at or below 0.15 per Å (with the factor 2π).
data_files:
  - {key: poscar, path: POSCAR}
contract:
  files: [INCAR, KPOINTS]
  unchanged: [POSCAR]
reference_answers:
  - key: dipole
    value:
      tags:
        LDIPOL: true
        IDIPOL: 2
        LVHAR: true
        ICHARG: {max: 9, default: 2}
        NSW: {max: 1, default: 0}
        DIPOL: {expected: 0.5 0.9460 0.5, tolerance: 0.006}
  - key: mesh
    value: {mesh: [5, 1, 8], style: gamma}
  - key: sound
    value: {run: static}
scoring_checklist:
  - id: dipole
    criterion: The correction is along the vacuum, and centred on the unwrapped slab.
    verify: incar_tags
  - id: mesh
    criterion: The single point is along the vacuum.
    verify: kpoints_mesh
    axis: grounding
  - id: sound
    criterion: No other setting spoils the calculation.
    verify: vasp_inputs
    axis: grounding
