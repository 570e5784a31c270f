// Package nvidiagpureceiver reports NVIDIA GPUs' readings and health, and says
// what limits each GPU. Run "make generate" after changing metadata.yaml.
package nvidiagpureceiver
