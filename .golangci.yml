version: "2"
linters:
  default: standard
  enable: [depguard]
  exclusions:
    presets: [std-error-handling]
  settings:
    # Which package may import which; docs/architecture.md says why.
    depguard:
      rules:
        decider:
          files: ["**/engine/*.go", "**/engine/value/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/ruflo-engine/ruflo/engine/value]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo, desc: the decider depends only on values}
            - {pkg: os, desc: the decider does no I/O}
        callstack:
          files: ["**/engine/callstack/*.go"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo, desc: it must be initialized first}
        contracts:
          files: ["**/engine/action/*.go", "**/engine/backend/*.go", "**/engine/admission/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/ruflo-engine/ruflo/engine$, github.com/ruflo-engine/ruflo/engine/value, github.com/ruflo-engine/ruflo/engine/admission, github.com/ruflo-engine/ruflo/engine/host]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo, desc: a contract depends only on the model}
        executor:
          files: ["**/engine/executor/*.go", "**/engine/cache/*.go", "**/engine/artifact/*.go", "**/engine/secret/*.go", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/engine/runs, desc: the executor runs one task}
            - {pkg: github.com/ruflo-engine/ruflo/engine/backend, desc: the executor runs one task}
        eventqueue:
          files: ["**/engine/eventqueue/*.go", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/engine/runs, desc: the run service consults the queue}
            - {pkg: github.com/ruflo-engine/ruflo/engine/executor, desc: the queue only stores events}
        service:
          files: ["**/engine/runs/*.go", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/engine/trigger, desc: triggers call the run service}
            - {pkg: github.com/ruflo-engine/ruflo/engine/registry, desc: the run service is given file paths}
            - {pkg: github.com/ruflo-engine/ruflo/engine/access, desc: the run service is given an actor's name}
        views:
          files: ["**/engine/overview/*.go", "**/engine/runlog/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/ruflo-engine/ruflo/engine$]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo, desc: a view of a run depends only on the model}
        alerts:
          files: ["**/engine/runs/*.go", "**/engine/trigger/*.go", "**/engine/registry/*.go", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/engine/alert, desc: alerts observe runs and flows}
        analyses:
          files: ["**/engine/changes/*.go", "**/engine/faults/*.go", "!$test"]
          deny:
            - {pkg: os/exec, desc: an analysis runs no step}
            - {pkg: github.com/ruflo-engine/ruflo/store, desc: an analysis reads runs through the run service}
        backends:
          files: ["!**/cmd/**", "!**/engine/temporal/**", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/engine/local, desc: commands choose the back end}
            - {pkg: github.com/ruflo-engine/ruflo/engine/temporal, desc: commands choose the back end}
        workflow:
          files: ["**/engine/temporal/workflow/*.go", "!$test"]
          deny:
            - {pkg: os, desc: workflow code does no I/O}
            - {pkg: github.com/ruflo-engine/ruflo/store/blob, desc: workflow code does no I/O}
            - {pkg: github.com/ruflo-engine/ruflo/engine/executor, desc: workers run tasks}
            - {pkg: github.com/ruflo-engine/ruflo/engine/temporal/worker, desc: workers run tasks}
        libraries:
          files: ["!**/cmd/**", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/cmd, desc: only commands assemble the parts}
        plugins:
          files: ["**/engine/**", "**/store/**", "**/starlark/**", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/builtins, desc: actions are passed in as definitions}
        builtins:
          files: ["**/builtins/**", "!**/actiontest/**", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/engine/executor, desc: an action uses only the plug-in API}
            - {pkg: github.com/ruflo-engine/ruflo/engine/runs, desc: an action uses only the plug-in API}
        evaluator:
          files: ["**/engine/**", "**/store/**", "**/builtins/**", "!$test", "!**/engine/host/projectfile.go"] # it only parses, to find the project root
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/starlark, desc: the graph is data from a Loader}
            - {pkg: go.starlark.net, desc: the graph is data from a Loader}
        language:
          files: ["**/starlark/lang/*.go", "**/starlark/taint/*.go", "**/starlark/modules/*.go", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/starlark$, desc: the evaluator imports these packages}
            - {pkg: github.com/ruflo-engine/ruflo/starlark/flowtest, desc: the evaluator imports these packages}
        workspace:
          files: ["!**/cmd/**", "!**/engine/local/**", "!**/store/**", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/store$, desc: only the local back end uses the workspace}
            - {pkg: github.com/ruflo-engine/ruflo/store/kv, desc: only the local back end uses the workspace}
        cluster:
          files: ["!**/engine/temporal/**", "!**/store/**", "!**/cmd/bench/**", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: only the Temporal back end uses its SDK}
            - {pkg: github.com/ruflo-engine/ruflo/store/cluster, desc: only the Temporal back end uses cluster storage}
        tools:
          files: ["**/cmd/internal/lsp/*.go", "**/cmd/internal/crontab/*.go", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/store, desc: these tools run no step}
            - {pkg: github.com/ruflo-engine/ruflo/engine/local, desc: these tools run no step}
            - {pkg: github.com/ruflo-engine/ruflo/engine/temporal, desc: these tools run no step}
        server:
          files: ["**/cmd/internal/server/*.go", "!$test"]
          deny:
            - {pkg: github.com/ruflo-engine/ruflo/store, desc: the server calls the run service}
            - {pkg: github.com/ruflo-engine/ruflo/engine/local, desc: the server calls the run service}
            - {pkg: github.com/ruflo-engine/ruflo/engine/temporal, desc: the server calls the run service}
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
