package netguard

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"syscall"
	"time"
)

const dialTimeout = 10 * time.Second

var (
	// metadataServices are those that clouds place outside the link-local ranges.
	metadataServices = []netip.Prefix{
		netip.MustParsePrefix("fd00:ec2::/64"),      // AWS
		netip.MustParsePrefix("fd20:ce::254/128"),   // Google Cloud
		netip.MustParsePrefix("100.100.100.200/32"), // Alibaba Cloud
	}
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
	// numericHost matches the old spellings of an IPv4 address, such as
	// 0x7f.1, which Go takes for a name and a proxy may take for an address.
	numericHost = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)\.?$`)
)

// DialContext connects as net.Dialer does, unless the address is refused. It
// checks the very address that it is about to use, after name resolution, so
// neither a redirect nor a changing DNS answer gets round it.
func (g *Guard) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	return dialChecked(ctx, network, addr, g.checkAddr)
}

func dialChecked(ctx context.Context, network, addr string, check func(netip.Addr) error) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return &Refusal{fmt.Sprintf("%q is not an IP address and port", resolved)}
		}
		return check(target.Addr())
	}}
	return dialer.DialContext(ctx, network, addr)
}

// CheckProxied checks a host that a proxy will connect to, where DialContext
// sees only the proxy. A name that does not resolve here is left to the proxy.
func (g *Guard) CheckProxied(ctx context.Context, host string) error {
	return g.checkHost(ctx, host, net.DefaultResolver.LookupNetIP)
}

func (g *Guard) checkHost(ctx context.Context, host string, lookup func(ctx context.Context, network, host string) ([]netip.Addr, error)) error {
	if g.allowLinkLocal {
		return nil
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		return g.checkAddr(addr)
	}
	if numericHost.MatchString(host) {
		return &Refusal{fmt.Sprintf("%.100q is neither a name nor an address in the usual form", host)}
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs, _ := lookup(ctx, "ip", host)
	for _, addr := range addrs {
		if err := g.checkAddr(addr); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) checkAddr(addr netip.Addr) error {
	addr = addr.WithZone("").Unmap()
	if g.allowLinkLocal || !isLinkLocal(addr) {
		return nil
	}
	return &Refusal{fmt.Sprintf("%s is a link-local or cloud metadata address, which needs --allow-link-local", addr)}
}

func isLinkLocal(addr netip.Addr) bool {
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsLinkLocalUnicast() || addr.IsLinkLocalMulticast() ||
		slices.ContainsFunc(metadataServices, func(p netip.Prefix) bool { return p.Contains(addr) })
}
