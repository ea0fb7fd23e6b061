version: "2"
linters:
  default: standard
  enable: [errorlint, exhaustive, gocognit, lll, nolintlint, unparam]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    lll:
      line-length: 120
    nolintlint:
      require-explanation: true
      require-specific: true
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
