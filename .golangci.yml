version: "2"

run:
  # Long suites sit behind this tag; see scripts/test-full.
  build-tags: [full]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - makezero
    - misspell
    - nilnesserr
    - nolintlint
    - reassign
    - unconvert
    - wastedassign
  settings:
    errcheck:
      # A program can do nothing about a failed write to its own terminal.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # ST1005 wants errors in lower case; many here must match Kafka's text.
      checks: [all, -ST1000, -ST1003, -ST1005, -QF1001, -QF1008]
  exclusions:
    rules:
      - path: _test\.go
        linters: [errcheck]
        text: Close

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
