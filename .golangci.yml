version: "2"

run:
  build-tags: [servers, e2e]

linters:
  default: standard
  enable: [errorlint, misspell, revive, unconvert]
  settings:
    revive:
      rules:
        - name: context-as-argument
          arguments:
            - allowTypesBefore: "*testing.T,*testing.B,testing.TB"
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: package-comments
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: var-declaration
  exclusions:
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [tidemark.dev/tidemark]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
