// Package kubelettest serves the kubelet's pod-resources API on a socket of a test's own.
package kubelettest

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"
)

// Container holds Devices of Resource, by default nvidia.com/gpu, and Claims of NVIDIA's DRA driver.
type Container struct {
	Namespace, Pod, Name string
	Devices              []string
	Resource             string
	Claims               []string
}

// Kubelet is a gRPC server that ends with the test.
type Kubelet struct {
	podresources.UnimplementedPodResourcesListerServer
	Socket string

	tb     testing.TB
	server *grpc.Server
	answer atomic.Pointer[podresources.ListPodResourcesResponse]
}

// Start serves a node with no pods.
func Start(tb testing.TB) *Kubelet {
	tb.Helper()
	dir, err := os.MkdirTemp("", "kubelet") // TempDir's can be too long for a socket
	require.NoError(tb, err)
	k := &Kubelet{Socket: filepath.Join(dir, "kubelet.sock"), tb: tb}
	k.Set()
	k.Resume()
	tb.Cleanup(func() {
		k.Stop()
		require.NoError(tb, os.RemoveAll(dir))
	})
	return k
}

// Stop removes the socket, as a kubelet that restarts does.
func (k *Kubelet) Stop() { k.server.Stop() }

// Resume undoes Stop.
func (k *Kubelet) Resume() {
	listener, err := net.Listen("unix", k.Socket)
	require.NoError(k.tb, err)
	server := grpc.NewServer()
	podresources.RegisterPodResourcesListerServer(server, k)
	go func() { _ = server.Serve(listener) }() // until Stop
	k.server = server
}

// Set replaces the node's containers.
func (k *Kubelet) Set(containers ...Container) {
	answer := &podresources.ListPodResourcesResponse{}
	for _, c := range containers {
		if c.Resource == "" {
			c.Resource = "nvidia.com/gpu"
		}
		resources := &podresources.ContainerResources{Name: c.Name, Devices: []*podresources.ContainerDevices{{ResourceName: c.Resource, DeviceIds: c.Devices}}}
		for _, device := range c.Claims {
			resources.DynamicResources = append(resources.DynamicResources,
				&podresources.DynamicResource{ClaimResources: []*podresources.ClaimResource{{DriverName: "gpu.nvidia.com", DeviceName: device}}})
		}
		answer.PodResources = append(answer.PodResources,
			&podresources.PodResources{Namespace: c.Namespace, Name: c.Pod, Containers: []*podresources.ContainerResources{resources}})
	}
	k.answer.Store(answer)
}

// List is the API's.
func (k *Kubelet) List(context.Context, *podresources.ListPodResourcesRequest) (*podresources.ListPodResourcesResponse, error) {
	return k.answer.Load(), nil
}
