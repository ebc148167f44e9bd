package httplimit

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/redweir/redweir/limit/internal/caller"
)

// forwarding finds a request's client behind trusted proxies.
type forwarding struct {
	header  string
	trusted []netip.Prefix
	unix    bool
}

// client reads the header from its end, since each proxy appends its peer and
// whatever comes before the first trusted proxy's entry is the client's own
// invention. A hop that is no address leaves the request with the proxy that
// reported it.
func (f *forwarding) client(r *http.Request) netip.Addr {
	client := caller.Parse(r.RemoteAddr)
	_, overUnix := r.Context().Value(http.LocalAddrContextKey).(*net.UnixAddr)
	if trusted := f.trusts(client) || f.unix && overUnix; !trusted {
		return client
	}
	for _, hops := range slices.Backward(r.Header[f.header]) {
		for hops != "" {
			var hop string
			if hops, hop = cutLast(hops, ','); hop == "" {
				continue
			}
			if f.header == "Forwarded" {
				hop = forwardedFor(hop)
			}
			addr := caller.Parse(hop)
			if !addr.IsValid() {
				return client
			}
			if client = addr; !f.trusts(client) {
				return client
			}
		}
	}
	return client
}

func (f *forwarding) trusts(addr netip.Addr) bool {
	return slices.ContainsFunc(f.trusted, func(network netip.Prefix) bool { return network.Contains(addr) })
}

// forwardedFor returns the "for" parameter of one element of a Forwarded header.
func forwardedFor(element string) string {
	for element != "" {
		var pair string
		element, pair = cutLast(element, ';')
		if name, value, _ := strings.Cut(pair, "="); strings.EqualFold(name, "for") {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// cutLast splits off the last item of a list. A separator in quotes is text: a
// proxy's own entry may quote what the client sent, such as its Host.
func cutLast(list string, separator byte) (rest, last string) {
	i := len(list) - 1
	for quoted := false; i >= 0 && (quoted || list[i] != separator); i-- {
		// Inside a string, only an escaped quote comes after a backslash.
		if escaped := quoted && i > 0 && list[i-1] == '\\'; list[i] == '"' && !escaped {
			quoted = !quoted
		}
	}
	return list[:max(i, 0)], strings.Trim(list[i+1:], " \t")
}
