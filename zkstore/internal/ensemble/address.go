package ensemble

import (
	"fmt"
	"net"
	"strconv"
	"strings"

	"klamm/zkstore/internal/tree"
)

const defaultPort = "2181"

// Address is a parsed connect string.
type Address struct {
	Servers []string // Each "host:port".
	Chroot  string   // Empty, or a path below the root.
}

// ParseAddress reads "host:port,host:port/chroot". Ports and chroot are optional.
func ParseAddress(connect string) (Address, error) {
	var address Address
	servers, chroot, _ := strings.Cut(strings.TrimSpace(connect), "/")
	if strings.HasPrefix(chroot, "/") || strings.Contains(chroot, ",") && strings.Contains(chroot, ":") {
		return Address{}, fmt.Errorf("ZooKeeper address %q: want host:port,host:port/chroot, with one chroot at the end", connect)
	}
	if chroot != "" {
		address.Chroot = "/" + chroot
		if err := tree.CheckPath(address.Chroot); err != nil {
			return Address{}, fmt.Errorf("ZooKeeper address %q: its chroot is %w", connect, err)
		}
	}
	for server := range strings.SplitSeq(servers, ",") {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		if !strings.Contains(server, ":") || strings.HasSuffix(server, "]") {
			server += ":" + defaultPort
		}
		if !isHostPort(server) {
			return Address{}, fmt.Errorf("ZooKeeper address %q: %q is not host:port", connect, server)
		}
		address.Servers = append(address.Servers, server)
	}
	if len(address.Servers) == 0 {
		return Address{}, fmt.Errorf("ZooKeeper address %q names no server: want host:port,host:port/chroot", connect)
	}
	return address, nil
}

func isHostPort(server string) bool {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return false
	}
	number, err := strconv.ParseUint(port, 10, 16)
	return err == nil && number > 0 && host != ""
}

// String gives the connect string.
func (a Address) String() string { return strings.Join(a.Servers, ",") + a.Chroot }

// absolute turns a path below the chroot into the servers' own.
func (a Address) absolute(path string) string {
	if path == "/" && a.Chroot != "" {
		return a.Chroot
	}
	return a.Chroot + path
}

// relative undoes absolute.
func (a Address) relative(path string) string {
	if path == a.Chroot {
		return "/"
	}
	return strings.TrimPrefix(path, a.Chroot)
}
