# conda-forge has a build of PyTorch without CUDA.
channels: [conda-forge]
dependencies:
  - python=3.12
  - pytorch-cpu>=2.11,<2.16 # GPyTorch 1.15 needs torch.jit.script
  - hypothesis
  - numpy
  - pip
  - pytest
  - pytest-xdist
  - scipy
  - pip: [expecttest, gpytorch]
