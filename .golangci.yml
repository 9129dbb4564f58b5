version: "2"
run:
  timeout: 15m
  build-tags: [vm, interop, image, slow]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, exhaustive, gocritic, misspell, nilerr, nolintlint, revive, unconvert, unparam, usestdlibvars]
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    misspell:
      locale: UK
      mode: restricted # comments only
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - text: SEP-2577 # MCP has deprecated logging and sampling, which servers still use, and its conformance suite still tests
        linters: [staticcheck]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
