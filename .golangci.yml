version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, errorlint, gocritic, intrange, lll, misspell, nilerr, nolintlint, rowserrcheck, sqlclosecheck, unconvert, usestdlibvars, usetesting]
  settings:
    lll: {line-length: 120, tab-width: 4}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [bodyclose], path: _test\.go, source: 'resp := must\('} # it cannot follow a body through must
      - {linters: [lll], path: _test\.go} # samples of the wire are clearer on one line
      - {linters: [lll], source: "`"} # a struct tag or a raw string cannot be broken
      - {linters: [lll], path: (demo/demo|agenttest/subject)\.go} # inside raw strings of several lines
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/finis/finis]
