dist:
  name: otelcol-gpuwhy
  module: github.com/gpuwhy/gpuwhy/otelcol-gpuwhy
  description: OpenTelemetry Collector that says why a GPU is slow
  version: 0.1.0
  output_path: .build/collector
  cgo_enabled: true # go-nvml loads the driver's library through cgo

receivers:
  - gomod: github.com/gpuwhy/gpuwhy v0.1.0
    import: github.com/gpuwhy/gpuwhy/receiver/nvidiagpureceiver
  - gomod: go.opentelemetry.io/collector/receiver/otlpreceiver v0.165.0

processors:
  - gomod: go.opentelemetry.io/collector/processor/batchprocessor v0.165.0
  - gomod: go.opentelemetry.io/collector/processor/memorylimiterprocessor v0.165.0

exporters:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/exporter/prometheusexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/otlphttpexporter v0.165.0
  - gomod: go.opentelemetry.io/collector/exporter/debugexporter v0.165.0

extensions:
  - gomod: github.com/open-telemetry/opentelemetry-collector-contrib/extension/healthcheckextension v0.165.0
  - gomod: github.com/gpuwhy/gpuwhy v0.1.0
    import: github.com/gpuwhy/gpuwhy/extension/exitdeadline

providers:
  - gomod: github.com/gpuwhy/gpuwhy v0.1.0
    import: github.com/gpuwhy/gpuwhy/internal/envprovider
  - gomod: go.opentelemetry.io/collector/confmap/provider/fileprovider v1.71.0
  - gomod: go.opentelemetry.io/collector/confmap/provider/yamlprovider v1.71.0

replaces:
  - github.com/gpuwhy/gpuwhy => ../.. # from output_path
