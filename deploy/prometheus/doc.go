// Package prometheus holds gpuwhy's Prometheus rules, and their tests.
package prometheus
