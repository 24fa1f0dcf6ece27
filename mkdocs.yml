site_name: dxecon
site_description: From a table of diagnostic accuracy studies to a cost-effectiveness report
use_directory_urls: false  # so that the site opens from a folder, with no server
theme:
  name: readthedocs
  highlightjs: false  # it would come from another site
  navigation_depth: 2
extra_css: [manual.css]
hooks: [tools/hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters:  # beside what is private, what is for the package alone
              - "!^_"
              - "!^(spec|structure|variants|calibrated_as|replaced|evaluation|simulation|context|shown|kind)$"
              - "!^(printed_table|as_html)$"
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_overloads: false
            show_root_heading: true
            show_source: false
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn

nav:
  - Start: index.md
  - Tutorial:
      - Install: install.md
      - Ten minutes: tutorial.md
      - The app: app.md
      - Eight lessons: lessons/README.md
  - How-to:
      - Pool one test: one-test.md
      - Compare two tests: two-tests.md
      - Compare many tests: networks.md
      - Use every cut-off: cutoffs.md
      - Markers in each person: markers.md
      - A cohort in a model: markers-in-a-model.md
      - An imperfect reference: latent-classes.md
      - Partial verification: verification.md
      - One paired study: paired-study.md
      - Pool tests in sequence: joint.md
      - Model a pathway: pathways.md
      - Lifetime outcomes: lifetime.md
      - Partitioned survival: partitioned-survival.md
      - Delay to diagnosis: delays.md
      - Mixed people: mixed-people.md
      - Screening programmes: screening.md
      - The best schedule: schedules.md
      - Calibration: calibration.md
      - Effects other than QALYs: effects.md
      - Recipes: recipes.md
      - Inputs in a sheet: input-sheets.md
      - Perspectives, prices and severity: costs.md
      - Sensitivity analysis: sensitivity.md
      - Budget and capacity: planning.md
      - Review a model: review.md
      - Word and redaction: word.md
      - Excel and R: exports.md
      - Coming from other tools: other-tools.md
  - Reference:
      - Model file: model-file.md
      - Command line: command-line.md
      - Python: python.md
      - Python reference: reference.md
      - Input files: input-files.md
      - Outputs: outputs.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
      - Changelog: CHANGELOG.md
      - Contributing: contributing.md
  - Methods:
      - Validation: validation.md
      - One test: methods/bivariate.md
      - Two tests and covariates: methods/two-tests.md
      - Networks: methods/networks.md
      - Cut-offs: methods/cutoffs.md
      - Markers and scores: methods/markers.md
      - A cohort in a model: methods/markers-in-a-model.md
      - Latent classes: methods/latent-classes.md
      - Joint and verification: methods/joint.md
      - The decision model: methods/decision.md
      - The search: methods/pathways.md
      - Cohorts: methods/lifetime.md
      - Delays: methods/delays.md
      - Screening: methods/screening.md
      - Calibration: methods/calibration.md
      - Sensitivity and research: methods/sensitivity.md
      - Budget and capacity: methods/planning.md

not_in_nav: case_studies/
