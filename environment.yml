# pyproject.toml owns the dependencies, so this file cannot drift from it.
name: kda
channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - make
  - pip:
      - "--only-binary :all:"
      - --constraint constraints.txt
      - --editable .[dev]
