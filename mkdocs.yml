site_name: pellucid
site_description: "Opens a regression network: the formula it learned, and how far to trust it."
site_dir: build/site
use_directory_urls: false  # so that the pages open from disk
exclude_docs: |
  extensions.py
  __pycache__/
extra_css: [style.css]

nav:
  - Start:
      - Overview: index.md
      - Installing: install.md
      - Tutorial: tutorial.md
      - Choosing a method: choosing.md
  - Tasks:
      - Explaining a table: explain.md
      - Tables: tables.md
      - Models: models.md
      - Fitting: fitting.md
      - Closed forms: closed-forms.md
      - Polynomials: polynomials.md
      - Your own form, and error bars: formulas.md
      - Solve, optimise and plan: decisions.md
      - Kernels and intervals: kernels.md
      - Export: export.md
      - Compiling to ReLU: compile.md
      - Report and plots: report.md
      - Estimators: estimators.md
      - Large jobs: scale.md
  - Reference:
      - Python: reference.md
      - The command: command.md
      - Formula text: formula-text.md
      - File formats: formats.md
      - Limits: limits.md
      - Figures: figures.md
  - Background:
      - Mathematics: mathematics.md
      - The two papers: papers.md
      - Architecture: architecture.md

theme:
  font: false  # the site fetches nothing
  features: [navigation.sections, navigation.footer]
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
    - media: "(prefers-color-scheme: dark)"
      scheme: slate

markdown_extensions:
  - def_list
  - docs.extensions:MathML
  - pymdownx.arithmatex: {generic: true, inline_syntax: [dollar], block_syntax: [dollar]}
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [docs/extensions.py:Docstrings]
            heading_level: 3
            inherited_members: true
            members: false
            show_bases: false
            show_if_no_docstring: true
            show_root_full_path: false
            show_root_heading: true
            show_attribute_values: false
            show_labels: false
            show_source: false
