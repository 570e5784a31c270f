package host

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// Listener is the processes that hold a listening TCP socket.
type Listener struct {
	procRoot string
	pids     []int
}

// These listen for a server that is none of their descendants.
var proxies = []string{
	"docker-proxy", "rootlesskit", "rootlessport", "slirp4netns", "pasta", "pasta.avx2", "conmon",
	"systemd", "nginx", "envoy", "haproxy", "caddy", "traefik", "socat",
}

// FindListener returns nil where the process is another user's, out of sight, or only a proxy.
func FindListener(procRoot string, addresses []net.IP, port string) *Listener {
	l := &Listener{procRoot: cmp.Or(procRoot, "/proc")}
	fs, err := procfs.NewFS(l.procRoot)
	if err != nil {
		return nil
	}
	sockets := listeningSockets(fs, addresses, port)
	if len(sockets) == 0 {
		return nil
	}
	all, _ := fs.AllProcs() // with no list there is no listener
	for _, p := range all {
		files, _ := p.FileDescriptorTargets() // another user's may not be read
		if !slices.ContainsFunc(files, func(file string) bool { return slices.Contains(sockets, file) }) {
			continue
		}
		if stat, _ := l.statOf(p.PID); !slices.Contains(proxies, stat.name) {
			l.pids = append(l.pids, p.PID)
		}
	}
	if l.pids == nil {
		return nil
	}
	return l
}

// listeningSockets spells each as a process's descriptor does.
func listeningSockets(fs procfs.FS, addresses []net.IP, port string) (sockets []string) {
	const listening = 0x0A
	v4, _ := fs.NetTCP()  //nolint:staticcheck // netlink is faster, but this is read once
	v6, _ := fs.NetTCP6() //nolint:staticcheck // the same; and a kernel may lack IPv6
	for _, s := range slices.Concat(v4, v6) {
		reached := s.LocalAddr.IsUnspecified() || slices.ContainsFunc(addresses, s.LocalAddr.Equal)
		if s.St == listening && reached && strconv.FormatUint(s.LocalPort, 10) == port {
			sockets = append(sockets, fmt.Sprintf("socket:[%d]", s.Inode))
		}
	}
	return sockets
}

func (l *Listener) statOf(pid int) (taskStat, bool) {
	return readStat(l.procRoot + "/" + strconv.Itoa(pid))
}

// Runs reports whether any of the processes is still there.
func (l *Listener) Runs() bool {
	return slices.ContainsFunc(l.pids, func(pid int) bool {
		_, there := l.statOf(pid)
		return there
	})
}

// Has reports whether a process is the listener or descends from it, and whether that can be known.
func (l *Listener) Has(pid int) (has, known bool) {
	if l == nil || pid <= 0 {
		return false, false
	}
	for range mostProcesses { // PIDs that are used again could make a loop
		if slices.Contains(l.pids, pid) {
			return true, true
		}
		stat, seen := l.statOf(pid)
		if !seen || stat.parent == 0 {
			return false, seen
		}
		pid = stat.parent
	}
	return false, false
}

// The interfaces behind which a machine keeps its own containers.
var bridgePrefixes = []string{"docker", "br-", "cni", "podman"}

// IsLocal reports whether an address is this machine's, and whether it is that of a container on it.
func IsLocal(address net.IP) (own, contained bool) {
	if address.IsLoopback() || address.IsUnspecified() {
		return true, false
	}
	interfaces, _ := net.Interfaces() // with none, no address is known to be local
	for _, i := range interfaces {
		networks, _ := i.Addrs()
		isBridge := slices.ContainsFunc(bridgePrefixes, func(prefix string) bool { return strings.HasPrefix(i.Name, prefix) })
		for _, a := range networks {
			if network, isIP := a.(*net.IPNet); isIP {
				own = own || network.IP.Equal(address)
				contained = contained || (isBridge && address.IsPrivate() && network.Contains(address))
			}
		}
	}
	return own, contained && !own
}
