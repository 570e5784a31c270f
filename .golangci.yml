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
    # Imports point one way: faces, then monitor, then sources and diagnose, then gpu.
    depguard:
      rules:
        vocabulary:
          files: ["**/internal/gpu/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd]
        rules:
          files: ["**/internal/diagnose/*.go", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/dustin/go-humanize, github.com/gpuwhy/gpuwhy/internal/gpu]
          deny:
            - {pkg: os, desc: the rules do no I/O}
        sources:
          files: ["**/internal/source/**", "!$test"]
          deny:
            - {pkg: github.com/gpuwhy/gpuwhy/internal/diagnose, desc: a source reads and never judges}
            - {pkg: github.com/gpuwhy/gpuwhy/internal/monitor, desc: the monitor runs the sources}
        engine:
          files: ["**/internal/**", "!**/receiver/**", "!$test"]
          deny:
            - {pkg: github.com/gpuwhy/gpuwhy/receiver, desc: the receiver is a face of the engine}

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
