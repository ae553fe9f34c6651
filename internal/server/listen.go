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
)

// transferTime is what a caller has to send a request, and again to take its reply.
const transferTime = 30 * time.Second

// Listen opens an address, with TLS if the settings have a certificate.
func Listen(address string, settings config.HTTP) (net.Listener, error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12, NextProtos: []string{"h2", "http/1.1"}}
	if settings.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(settings.TLSCert, settings.TLSKey)
		if err != nil {
			return nil, problem.Errorf("cannot load the certificate: %v; set tls_cert and tls_key under [http] to PEM files", err)
		}
		secure.Certificates = []tls.Certificate{certificate}
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, problem.Errorf("%v; give a free address, such as 127.0.0.1:8080", err)
	}
	if settings.TLSCert != "" {
		listener = tls.NewListener(listener, secure)
	}
	return listener, nil
}

// ServeHTTP serves until ctx ends, and then lets the calls under way finish. None may take longer than longestCall.
func ServeHTTP(ctx context.Context, listener net.Listener, handler http.Handler, longestCall time.Duration, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn), MaxHeaderBytes: 64 << 10,
		ReadHeaderTimeout: 10 * time.Second, ReadTimeout: transferTime, WriteTimeout: longestCall + 2*transferTime, IdleTimeout: 2 * time.Minute,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestCall+transferTime)
	defer cancel()
	return server.Shutdown(grace)
}
