version: "2"

run:
  tests: true

linters:
  default: standard
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - gocritic
    - misspell
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    depguard:
      rules:
        framework-imports-no-ginkgo:
          files: ["**/framework/**", "!$test"]
          deny:
            - pkg: github.com/onsi
              desc: framework returns errors; only suites assert
        framework-imports-no-suite:
          files: ["**/framework/**"]
          deny:
            - {pkg: github.com/podproof/podproof/suites, desc: suites are written with the framework}
        only-a-session-makes-clusters:
          files: ["**/framework/**", "**/suites/**", "**/internal/**", "!**/internal/session/**", "!$test"]
          deny:
            - {pkg: github.com/podproof/podproof/internal/lab$, desc: the lab stays in its corner}
            - {pkg: github.com/podproof/podproof/internal/session, desc: it stands above all but the command}
        reports-need-only-results:
          files: ["**/internal/report/**", "**/internal/diff/**", "**/internal/runs/**", "**/framework/results/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: results.json is the only source of a report}
            - {pkg: github.com/podproof/podproof/framework/cluster, desc: results.json is the only source of a report}
            - {pkg: github.com/podproof/podproof/suites, desc: results.json is the only source of a report}
        rules-import-no-client:
          files: ["**/framework/rules/**", "!$test"]
          deny:
            - {pkg: k8s.io/client-go, desc: rules are pure functions}
            - {pkg: sigs.k8s.io/controller-runtime, desc: rules are pure functions}
            - {pkg: sigs.k8s.io/e2e-framework, desc: rules are pure functions}
            - {pkg: github.com/podproof/podproof/framework/cases, desc: it imports the client}
            - {pkg: github.com/podproof/podproof/framework/cluster, desc: rules are pure functions}
            - {pkg: github.com/podproof/podproof/framework/storage, desc: it imports the client}
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
  exclusions:
    # Unchecked Close and Print, and a comment demanded of every exported name, are noise.
    presets: [comments, std-error-handling]
    rules:
      - linters: [revive]
        text: dot-imports
        source: github.com/onsi/

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/podproof/podproof]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
