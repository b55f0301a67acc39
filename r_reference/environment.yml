# R, rpy2 and what the originals in originals.toml need, as the fixtures were made.
name: pyintout-r
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - r-base=4.4.3
  - r-class=7.3_23
  - r-cluster=2.1.8.3
  - r-corrplot=0.95
  - r-cowplot=1.2.0
  - r-dbi=1.3.0
  - r-dplyr=1.2.1
  - r-egg=0.4.5
  - r-forcats=1.0.1
  - r-ggbeeswarm=0.7.3
  - r-ggplot2=4.0.3
  - r-ggrepel=0.9.8
  - r-gridextra=2.3.1
  - r-kde1d=1.1.1
  - r-mass=7.3_66
  - r-matrixstats=1.5.0
  - r-quantmod=0.4.28
  - r-rcolorbrewer=1.1_3
  - r-rcpp=1.1.2
  - r-rcpparmadillo=15.6.0_1
  - r-rdpack=2.6.6
  - r-readr=2.2.0
  - r-reshape2=1.4.5
  - r-robustbase=0.99_7
  - r-rpart=4.1.27
  - r-rrcov=1.7_7
  - r-scales=1.4.0
  - r-shape=1.4.6.1
  - r-tidyr=1.3.2
  - r-xts=0.14.2
  - r-zoo=1.9_0
  - libopenblas=0.3.34
  - pip
  # conda-forge has no rpy2 for Python 3.15, and later releases of rpy2-rinterface fail on R 4.4.
  - pip:
      - rpy2==3.6.6
      - rpy2-rinterface==3.6.5
      - rpy2-robjects==3.6.4
