# A development environment, from the top of the checkout:
#   conda env create -f environment.yml && conda activate repro && pytest
name: repro
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.13.0=cpu*
  # For slim builds' stand-ins and the fixes' kernels.
  - c-compiler
  - cxx-compiler
  - ninja
  - git
  - pip
  - pip:
      - --editable .[dev]
