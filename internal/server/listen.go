package server

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"cairn/internal/config"
	"cairn/internal/problem"
	"cairn/internal/watch"
)

// transferTime is what a caller has to send a request, and again to take its reply.
const transferTime = 30 * time.Second

// Listen opens an address, with TLS if the settings have a certificate.
func Listen(address string, settings config.HTTP) (net.Listener, error) {
	certificate := watch.Value[*tls.Certificate]{
		Paths: watch.Files(settings.TLSCert, settings.TLSKey),
		Load: func() (*tls.Certificate, error) {
			pair, err := tls.LoadX509KeyPair(settings.TLSCert, settings.TLSKey)
			return &pair, err
		},
	}
	if settings.TLSCert != "" {
		if _, err := certificate.Get(); err != nil {
			return nil, problem.Errorf("cannot load the certificate: %v; set tls_cert and tls_key under [http] to PEM files", err)
		}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, problem.Errorf("%v; give a free address, such as 127.0.0.1:8080", err)
	}
	if settings.TLSCert == "" {
		return listener, nil
	}
	return tls.NewListener(listener, &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"},
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, _ := certificate.Get() // midway through a renewal, the last good pair serves
			return pair, nil
		},
	}), nil
}

// ServeHTTP serves until ctx ends, and then lets the calls under way finish. None may take longer than maxCallTime says.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler, maxCallTime func() time.Duration, log *slog.Logger) error {
	server := &http.Server{
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTime, IdleTimeout: 2 * time.Minute,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			// This fails only on a connection that is closed already.
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(maxCallTime() + 2*transferTime))
			handler.ServeHTTP(w, r)
		}),
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), maxCallTime()+transferTime)
	defer cancel()
	return server.Shutdown(grace)
}
