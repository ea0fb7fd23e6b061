version: "2"
linters:
  default: standard
  enable: [errorlint, exhaustive, gocognit, lll, nolintlint, unparam]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
      # These are numbers in files, of which a reader passes over all that it does not need.
      ignore-enum-types: 'protowire\.Number$|^debug/elf\.'
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
