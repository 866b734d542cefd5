# `make docs` gathers the pages in build/manual, and writes the site to build/site.
site_name: keras-multimodal-zoo
docs_dir: build/manual
site_dir: build/site
use_directory_urls: false
theme: readthedocs
validation:
  anchors: warn
nav:
  - README.md
  - Guides:
      - docs/finding.md
      - docs/reviewing.md
      - docs/sentiment.md
      - docs/recordings.md
  - Networks and datasets:
      - docs/mvae.md
      - docs/sal.md
      - docs/datasets.md
  - docs/reference.md
  - docs/api.md
  - Results:
      - docs/results/one-class.md
      - docs/results/review.md
      - docs/results/descriptions.md
      - docs/results/kinds.md
      - docs/results/sentiment.md
      - docs/results/media.md
      - docs/results/networks.md
      - docs/results/speed.md
  - CHANGELOG.md
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            inherited_members: true
            heading_level: 3
            show_bases: false
            show_source: false
            merge_init_into_class: true
