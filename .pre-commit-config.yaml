# The hooks run the tools of the active environment, so they match .ci/run.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check --fix --force-exclude
        language: unsupported
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: ruff format --force-exclude
        language: unsupported
        types_or: [python, markdown]
      - id: mypy
        name: mypy
        entry: mypy
        language: unsupported
        files: ^pyintout/.*\.py$
        pass_filenames: false
