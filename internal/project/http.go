package project

import (
	"net/http"
	"reflect"
	"sync"

	"cairn/internal/auth"
	"cairn/internal/config"
	"cairn/internal/server"
)

// site serves HTTP under [http] as it is now, since an edit to it may be what shuts someone out.
type site struct {
	project *Project
	server  *server.Server

	mu      sync.Mutex
	builtOn *config.Config
	handler http.Handler
}

// Handler returns the project's HTTP endpoints. It fails if callers cannot be identified.
func (p *Project) Handler(olderProtocol bool) (http.Handler, error) {
	s := &site{project: p, server: p.Server(olderProtocol)}
	if _, err := s.current(); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *site) current() (http.Handler, error) {
	e, err := s.project.settings.Get()
	if err != nil {
		return nil, err
	}
	c := e.config
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.builtOn == nil || c != s.builtOn && !reflect.DeepEqual(c.HTTP, s.builtOn.HTTP) {
		authenticator, err := auth.New(c, s.project.Rules, s.project.Log)
		if err != nil {
			return nil, err
		}
		s.handler = s.server.Handler(c.HTTP, authenticator)
	}
	s.builtOn = c
	return s.handler, nil
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch handler, err := s.current(); {
	case err == nil:
		handler.ServeHTTP(w, r)
	case r.URL.Path != server.HealthPath: // a restart would mend nothing
		http.Error(w, s.project.broken(config.FileName, err).Error(), http.StatusServiceUnavailable)
	}
}
