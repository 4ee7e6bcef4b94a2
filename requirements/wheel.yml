# What `make wheel` builds with. The sysroot sets the oldest C library that the wheel runs on, and
# cannot be older: the vector functions of libmvec are missing from the one before it, 2.17.
channels: [conda-forge]
dependencies:
  - sysroot_linux-64=2.28
  - gcc=12
  - gxx=12
  - zlib
  - python=3.11
  - pip
  - pip: [auditwheel>=6.3, build, patchelf]
