site_name: pyintout
site_description: Explainable outliers in interval data, and outlier ranking by clustering

theme:
  font: false
  features: [navigation.sections, content.code.copy]

markdown_extensions:
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false

nav:
  - index.md
  - Tutorials: [tutorial-intervals.md, tutorial-fraud.md]
  - From R: [migration.md, verify.md, r-files.md, r-differences.md]
  - Analysis: [intervals.md, verdict.md, microdata.md, groups.md, ranking.md, clustering.md]
  - Interfaces: [files.md, command-line.md, gallery.md, estimators.md]
  - Reference: [api.md, parity.md, quality.md, performance.md, credits.md]
