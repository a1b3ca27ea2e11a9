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
      - Worked studies: gallery.md
  - Find a formula:
      - Explaining a table: explain.md
      - Finding a law: closed-forms.md
      - Approximations: approximations.md
      - One formula for many materials: labels.md
      - Using what you know: knowledge.md
      - Your own form, and error bars: formulas.md
      - Noise and bad rows: noise.md
      - A surrogate for a simulator: surrogates.md
      - Polynomials: polynomials.md
  - Use a formula:
      - Solve, optimise and plan: decisions.md
      - Report and plots: report.md
      - Export: export.md
      - Compiling to ReLU: compile.md
  - Trust a network:
      - Opening a model: models.md
      - How far to trust it: kernels.md
      - Fitting a network: fitting.md
  - When in doubt:
      - Choosing a method: choosing.md
      - Limits: limits.md
      - Figures: figures.md
  - Reference:
      - Tables: tables.md
      - The command: command.md
      - Python: reference.md
      - Estimators: estimators.md
      - Formula text: formula-text.md
      - File formats: formats.md
      - Large jobs: scale.md
  - Background:
      - Mathematics: mathematics.md
      - The two papers: papers.md
      - Architecture: architecture.md
      - The search: search.md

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
