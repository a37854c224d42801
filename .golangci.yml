version: "2"

run:
  timeout: 15m

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nilerr
    - nolintlint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    misspell:
      ignore-rules:
        - secerts # The typo that tests make on purpose.
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
