version: "2"
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, misspell, modernize, nilerr, revive, unconvert, unparam, usestdlibvars, wastedassign]
  settings:
    gocritic:
      disabled-checks: [appendAssign]
  exclusions:
    presets: [std-error-handling, common-false-positives]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt]
