version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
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
    depguard:
      # Imports under internal/ only go down this list:
      #   cli, pack, operator (with controllers), analysis, helmoperator (with watches), engine, recreate, chart, kube.
      # Each rule keeps one group from all but itself and those above it. So a package that is not listed,
      # such as fault or redact, is at the bottom. kube/object is open to all.
      rules:
        cli:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/cli/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/cli
        pack:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/pack
        operator:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack,operator}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/operator
            - pkg: github.com/refit-operator/refit/controllers
        analysis:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack,operator,analysis}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/analysis
        helmoperator:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack,operator,analysis,helmoperator,watches}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/helmoperator
            - pkg: github.com/refit-operator/refit/internal/watches
        engine:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack,operator,analysis,helmoperator,watches,engine}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/engine
        recreate:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack,operator,analysis,helmoperator,watches,engine,recreate}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/recreate
        chart:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack,operator,analysis,helmoperator,watches,engine,recreate,chart}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/chart
        kube:
          list-mode: lax
          files: ["${base-path}/internal/**", "!${base-path}/internal/{cli,pack,operator,analysis,helmoperator,watches,engine,recreate,chart,kube}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/kube
          allow: [github.com/refit-operator/refit/internal/kube/object]
        # The same holds inside the engine:
        #   engine, execute, resolve, status, dependency, plan, target, {release, revision, rollout}, lifecycle, window.
        engine-loop:
          list-mode: lax
          files: ["${base-path}/internal/engine/*/*.go"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/engine$
        engine-execute:
          list-mode: lax
          files: ["${base-path}/internal/engine/*/*.go", "!${base-path}/internal/engine/execute/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/engine/execute
        engine-resolve:
          list-mode: lax
          files: ["${base-path}/internal/engine/*/*.go", "!${base-path}/internal/engine/{execute,resolve}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/engine/resolve
        engine-status:
          list-mode: lax
          files: ["${base-path}/internal/engine/*/*.go", "!${base-path}/internal/engine/{execute,resolve,status}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/engine/status
        engine-plan:
          list-mode: lax
          files: ["${base-path}/internal/engine/*/*.go", "!${base-path}/internal/engine/{execute,resolve,status,dependency,plan}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/engine/plan
        engine-target:
          list-mode: lax
          files: ["${base-path}/internal/engine/*/*.go", "!${base-path}/internal/engine/{execute,resolve,status,dependency,plan,target}/**"]
          deny:
            - pkg: github.com/refit-operator/refit/internal/engine/target
        # The lifecycle is pure: no context, no client, and of the engine only the windows.
        engine-lifecycle:
          list-mode: strict
          files: ["${base-path}/internal/engine/lifecycle/**", "!$test"]
          allow:
            - cmp
            - fmt
            - slices
            - strings
            - time
            - github.com/Masterminds/semver/v3
            - k8s.io/apimachinery/pkg/api/meta$
            - k8s.io/apimachinery/pkg/apis/meta/v1$
            - github.com/refit-operator/refit/api/v1alpha1
            - github.com/refit-operator/refit/internal/engine/window
            - github.com/refit-operator/refit/internal/fault
            - github.com/refit-operator/refit/internal/kube/object
            - github.com/refit-operator/refit/pkg/upgrade
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    forbidigo:
      forbid:
        - pattern: ^(time\.(Now|Since|Until)|metav1\.Now)$
          msg: the lifecycle reads no clock; use Facts.Now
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
      # A new state, action or phase must be met in each switch of the lifecycle, and by the executor.
      - linters: [exhaustive]
        path-except: internal/engine/(lifecycle/|execute/execute\.go)
      - linters: [forbidigo]
        path-except: internal/engine/lifecycle/
      # A deferred Close is of something read, or of something whose write was checked.
      - linters: [errcheck]
        source: '^\s*defer .*\.Close\(\)$'
      # request.send reads and closes every body before it returns the response.
      - linters: [bodyclose]
        path: internal/chart/source/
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
