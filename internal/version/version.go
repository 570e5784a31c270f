// Package version holds the release's number.
package version

// Number is also stated in builder-config.yaml and the Python package; tests keep them equal.
const Number = "0.1.0"
