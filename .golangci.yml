version: "2"
linters:
  default: standard
  enable: [errorlint, lll, misspell, nolintlint, unconvert]
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [lll]}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
