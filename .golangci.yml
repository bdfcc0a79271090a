version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - intrange
    - loggercheck
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - predeclared
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
    usetesting:
      # Clean-ups run after the test's context has ended.
      context-background: false
  exclusions:
    rules:
      # A deferred Close is of something read, or of something whose write was checked.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
      # request.send reads and closes every body before it returns the response.
      - linters: [bodyclose]
        path: internal/source/
      # A test's table and its checks are best read in one place.
      - linters: [gocognit, unparam]
        path: _test\.go$

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/refit-operator/refit]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
