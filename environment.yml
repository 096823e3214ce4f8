# micromamba create -f environment.yml   (or conda env create), from the repository's root
name: astrapop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[lab]
