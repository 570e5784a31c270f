// Package version holds the release's number.
package version

// Number is also stated in builder-config.yaml; a test keeps the two equal.
const Number = "0.1.0"
