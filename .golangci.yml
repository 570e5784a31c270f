version: "2"

linters:
  default: standard
  enable: [depguard, errorlint, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      # Closing what was only read cannot lose anything.
      exclude-functions: [(*os.File).Close, (*os.Root).Close, (*database/sql.DB).Close, (io.Closer).Close, (io.ReadCloser).Close, os.RemoveAll]
    revive:
      rules:
        - name: exported
    # Imports point one way: faces, then live, then the monitor or the readers, then diagnose, then gpu.
    depguard:
      rules:
        vocabulary:
          files: ["**/internal/gpu/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        rules:
          files: ["**/internal/diagnose/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/dustin/go-humanize, github.com/gpuwhy/gpuwhy/internal/gpu, github.com/gpuwhy/gpuwhy/internal/diagnose]
          deny:
            - {pkg: os, desc: the rules do no I/O}
            - {pkg: net, desc: the rules do no I/O}
        sources:
          files: ["**/internal/source/**", "**/internal/trace/**", "**/internal/owner/**", "**/internal/input/**", "!$test"]
          deny:
            - {pkg: github.com/gpuwhy/gpuwhy/internal/diagnose, desc: a source reads and never judges}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/assess, desc: a source reads and never judges}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/fleet, desc: a source reads and never judges}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/live, desc: a source knows nothing of its users}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/monitor, desc: a source knows nothing of its users}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/report, desc: a source knows nothing of its users}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/history, desc: a source knows nothing of its users}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/job, desc: a source knows nothing of its users}
        # The engine knows no source by name.
        monitor:
          files: ["**/internal/monitor/**", "**/internal/assess/**", "!$test"]
          list-mode: strict
          allow:
            - $gostd
            - go.uber.org/zap
            - github.com/gpuwhy/gpuwhy/internal/assess
            - github.com/gpuwhy/gpuwhy/internal/control
            - github.com/gpuwhy/gpuwhy/internal/diagnose$
            - github.com/gpuwhy/gpuwhy/internal/gpu
        live:
          files: ["**/internal/live/**", "!$test"]
          deny:
            - {pkg: github.com/gpuwhy/gpuwhy/internal/report, desc: the faces use the monitor}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/history, desc: the faces use the monitor}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/job, desc: the faces use the monitor}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/doctor, desc: the faces use the monitor}
        engine:
          files: ["**/internal/**", "!**/receiver/**", "!$test"]
          deny:
            - {pkg: github.com/gpuwhy/gpuwhy/receiver, desc: the receiver is a face of the engine}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
