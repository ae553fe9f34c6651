version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, modernize, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    staticcheck:
      # QF1008 would drop the name of an embedded field even where it tells two alike members apart.
      checks: [all, -QF1008, -ST1000, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022]
    gocritic:
      disabled-checks: [appendAssign]
  exclusions:
    presets: [std-error-handling, common-false-positives]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
