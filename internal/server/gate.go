package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"cairn/internal/config"
)

// gate keeps out the requests that a page on another site can make a browser send.
type gate struct {
	hosts, origins []string
	proxies        []netip.Prefix
}

func newGate(settings config.HTTP) *gate {
	g := &gate{origins: slices.Clone(settings.AllowedOrigins)}
	for _, host := range settings.AllowedHosts {
		g.hosts = append(g.hosts, hostName(host))
	}
	if resource, err := url.Parse(settings.URL); err == nil && resource.Host != "" {
		g.hosts = append(g.hosts, hostName(resource.Host))
		g.origins = append(g.origins, resource.Scheme+"://"+resource.Host)
	}
	for _, network := range settings.TrustedProxies {
		g.proxies = append(g.proxies, netip.MustParsePrefix(network)) // config has checked it
	}
	return g
}

func hostName(hostAndPort string) string {
	return strings.ToLower((&url.URL{Host: hostAndPort}).Hostname())
}

// guard checks Host and Origin, and lets the pages of an allowed origin read the reply.
func (g *gate) guard(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		switch {
		case !g.allowsHost(r):
			http.Error(w, "this Host is not allowed; add it to allowed_hosts under [http]", http.StatusForbidden)
			return
		case origin == "":
		case !g.allowsOrigin(r, origin):
			http.Error(w, "this Origin is not allowed; add it to allowed_origins under [http]", http.StatusForbidden)
			return
		default:
			header := w.Header()
			header.Set("Vary", "Origin")
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
			if r.Method == http.MethodOptions {
				header.Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
				w.WriteHeader(http.StatusNoContent)
				return
			}
		}
		next(w, r)
	}
}

// allowsHost also accepts the address at which the request arrived, which no DNS record can rebind.
func (g *gate) allowsHost(r *http.Request) bool {
	host := hostName(r.Host)
	if slices.Contains(g.hosts, host) || config.IsLoopback(host) {
		return true
	}
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return ok && host == hostName(local.String())
}

func (g *gate) allowsOrigin(r *http.Request, origin string) bool {
	own := "http://" + r.Host
	if r.TLS != nil {
		own = "https://" + r.Host
	}
	return origin == own || slices.ContainsFunc(g.origins, func(allowed string) bool { return strings.EqualFold(allowed, origin) })
}

// address returns where a request came from: the nearest hop that is not a trusted proxy.
func (g *gate) address(r *http.Request) string {
	peer, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return r.RemoteAddr
	}
	address := peer.Addr().Unmap()
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header["X-Forwarded-For"], ","), ",")) {
		if !slices.ContainsFunc(g.proxies, func(proxies netip.Prefix) bool { return proxies.Contains(address) }) {
			break
		}
		earlier, err := netip.ParseAddr(strings.TrimSpace(hop))
		if err != nil {
			break
		}
		address = earlier.Unmap()
	}
	return address.String()
}
