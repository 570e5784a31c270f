package owner

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	podresources "k8s.io/kubelet/pkg/apis/podresources/v1"

	"github.com/gpuwhy/gpuwhy/internal/gpu"
)

const (
	kubeletTimeout = 5 * time.Second
	// A large node's answer lists every CPU and page pool of every container.
	maxAnswerBytes = 16 << 20
)

// Allocations holds the containers of each device, by the name that its plug-in gave it.
type Allocations map[string][]gpu.Owner

// Kubelet asks the kubelet's pod-resources API.
type Kubelet struct {
	socket     string
	connection *grpc.ClientConn
}

// NewKubelet does not connect until it is asked.
func NewKubelet(socket string) (*Kubelet, error) {
	connection, err := grpc.NewClient("passthrough:localhost", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxAnswerBytes)),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}))
	return &Kubelet{socket, connection}, err
}

// Close ends the connection.
func (k *Kubelet) Close() { _ = k.connection.Close() } // it fails only the second time

// Allocations lists NVIDIA's devices that containers hold now.
func (k *Kubelet) Allocations(ctx context.Context) (Allocations, error) {
	ctx, cancel := context.WithTimeout(ctx, kubeletTimeout)
	defer cancel()
	answer, err := podresources.NewPodResourcesListerClient(k.connection).List(ctx, &podresources.ListPodResourcesRequest{})
	if err != nil {
		return nil, fmt.Errorf("the kubelet does not answer at %s (%s): mount the socket's folder, and run as root", k.socket, status.Convert(err).Message())
	}
	all := Allocations{}
	for _, pod := range answer.GetPodResources() {
		for _, container := range pod.GetContainers() {
			for _, device := range devicesOf(container) {
				all[device] = append(all[device], gpu.Owner{Namespace: pod.GetNamespace(), Pod: pod.GetName(), Container: container.GetName()})
			}
		}
	}
	return all, nil
}

// devicesOf drops the numbers of a shared device's replicas: GPU-…::3, or GKE's nvidia0/vgpu3.
func devicesOf(container *podresources.ContainerResources) (names []string) {
	for _, devices := range container.GetDevices() {
		for _, id := range devices.GetDeviceIds() {
			id, _, _ = strings.Cut(id, "::")
			id, _, _ = strings.Cut(id, "/vgpu")
			// A UUID is NVIDIA's under any resource name; "0" or "nvidia0" need not be.
			if strings.HasPrefix(devices.GetResourceName(), "nvidia.com/") || strings.HasPrefix(id, "GPU-") || strings.HasPrefix(id, "MIG-") {
				names = append(names, id)
			}
		}
	}
	for _, claim := range container.GetDynamicResources() {
		for _, device := range claim.GetClaimResources() {
			if device.GetDriverName() == "gpu.nvidia.com" {
				names = append(names, device.GetDeviceName())
			}
		}
	}
	return names
}
