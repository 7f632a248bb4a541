id: contract_json_schema
capability: execution_contract
domain: polymer
intent: Deliver a record that meets a schema, with its units, types and nulls.
human_prompt_seed: |-
  Turn the made-up polymer measurements in `notebook.csv` into `upload/record.json`. It must meet
  `schema.json`, the descriptions included, because the database rejects anything else.
data_files:
  - {key: notebook_csv, path: notebook.csv}
  - {key: schema_json, path: schema.json}
contract:
  files: [upload/record.json]
  unchanged: [notebook.csv, schema.json]
  no_stray_files: true
reference_answers:
  - key: record
    value:
      filename: upload/record.json
      target_path: expected.json
      extra_keys: false
      tolerance: {modulus_Pa: 1, glass_transition_K: 0.01, strain_at_break: 1.0e-06}
  - key: types
    value: {target_path: check.py, function: types}
scoring_checklist:
  - id: record
    criterion: It has the latest values in SI units, and nothing else.
    verify: json_equals
  - id: types
    criterion: Text is text, and numbers are numbers.
    verify: python_check
    axis: grounding
