# conda-forge has a build of PyTorch without CUDA.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch-cpu>=2.11
  - hypothesis
  - numpy
  - pip
  - pytest
  - pytest-xdist
  - scipy
  - pip: [expecttest, gpytorch]
